/* What differs between two stored runs, other than their figures. */
#pragma once

#include "store/history.h"

struct changes {
    json_t *items; /* the caller's: an array of {kind, name, before, after, hosts} */
    bool is_whole; /* both runs have recorded all that is compared */
};

/* Facts that cannot be read are a warning. */
struct changes changes_between(const struct entry *before, const struct entry *after,
                               struct findings *findings);
void changes_print(const struct changes *changes);
