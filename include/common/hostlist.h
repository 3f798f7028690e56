/* Host names folded as Slurm folds them. */
#pragma once

#include "common/string_list.h"

enum {
    RANGE_MAX_DIGITS = 18, /* so that a number and its successor fit 64 bits */
    RANGE_MAX_BRACKETS = 8,
};

/* A short list of `names`, sorted by their numbers: "gpu[1-3,10]". */
NEVER_NULL char *hostlist_fold(const struct string_list *names);

/* One that expands to exactly `names`, for where their order is that of the ranks. */
NEVER_NULL char *hostlist_fold_in_order(const struct string_list *names);
