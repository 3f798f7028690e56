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

enum {
    RECEIVER_WRONG_HASH = 1
};

/* Returns -1 on failure. After RECEIVER_WRONG_HASH that file is wanted again from its start. */
int receiver_take(struct receiver *receiver, const char *data, size_t size, struct error *error);

/* How far into the tree, by its files' sizes, everything is here. */
uint64_t receiver_position(struct receiver *receiver);

/* As in SYNC_WANTS. */
void receiver_encode_wants(const struct receiver *receiver, struct buffer *out);
