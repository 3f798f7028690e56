/* What the ranks of a stalled job can tell of themselves. Each answer is a frame on stdout. */
#pragma once

#include "common/live.h"
#include "family.h"

struct asked_rank {
    struct known_rank who;
    struct family family;         /* it has a main process */
    struct string_list variables; /* of that */
};

struct asked_ranks {
    struct asked_rank *items;
    size_t count;
    struct socket_table sockets;
};

void ask_stacks(const struct asked_ranks *ranks);

struct dump_request;

/* The ranks write their dumps while we do other things. */
NEVER_NULL struct dump_request *dumps_request(const struct asked_ranks *ranks);
void dumps_collect(const struct asked_ranks *ranks, struct dump_request *requests, size_t limit);

/* Not if another job's process listens on the port too. May block for ever. */
void ask_nccl_status(const struct asked_ranks *ranks);
