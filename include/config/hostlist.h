/* Slurm's host lists: "rack[1-2]-n[01-04,07], alice@edge:2222, [fd00::7]:22". */
#pragma once

#include "common/error.h"
#include "common/string_list.h"

enum {
    HOSTLIST_MAX_HOSTS = 65536
};

/* Appends the list's entries in order, each with the user and port that it was given. */
int hostlist_expand(const char *text, struct string_list *entries, struct error *error);

/* A short list of `names`, sorted by their numbers: "gpu[1-3,10]". */
NEVER_NULL char *hostlist_fold(const struct string_list *names);

/* One that expands to exactly `names`, for where their order is that of the ranks. */
NEVER_NULL char *hostlist_fold_in_order(const struct string_list *names);
