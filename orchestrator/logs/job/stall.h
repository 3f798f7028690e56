/* Which ranks hold up a job that hangs, as opposed to those that wait for them. */
#pragma once

#include "logs/job_outcome.h"

/* The strongest sign first. */
enum stall {
    STALL_STOPPED,
    STALL_IN_KERNEL,
    STALL_MISSING, /* from NCCL's status */
    STALL_UNANSWERED,
    STALL_BEHIND, /* in NCCL's count of operations */
    STALL_ASLEEP,
    STALL_NONE,
};

/* One for each rank; only those with the job's strongest sign have one. The caller frees it. */
enum stall *stalls_find(const struct job_outcome *outcome);

/* What follows "rank N": "is stopped by a signal (nccl-bench, process 7), after NCCL's set-up". */
NEVER_NULL char *stall_describe(const struct rank_outcome *rank, enum stall stall);
