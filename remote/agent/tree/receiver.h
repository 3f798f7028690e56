/* Takes the wanted files' bytes, end to end, into incoming/, and checks each file's hash. */
#pragma once

#include "tree.h"

struct receiver {
    const struct tree *tree;
    struct sync_want *wants; /* their offsets grow as bytes arrive */
    size_t count;
    size_t next;
    uint64_t left;

    struct sha256 *hash; /* of the open file; NULL between files */
    int file;
    size_t passed_entries;
    uint64_t passed_bytes;
};

/* Gets all that the receiver wants, by the routes that the controller gives. See common/sync.h. */
int tree_gather(struct receiver *receiver, struct error *error);
