/* What this folder's files share. */
#pragma once

#include "logs/live_job.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared */
#define FOR_EACH_RANK(name, job)                                                                   \
    for (struct live_rank *name = (job)->ranks; name && name < (job)->ranks + (job)->rank_count;   \
         name++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* absent.c */

void absent_ranks_find(struct live_job *job, bool is_partial);
const struct live_rank *rank_numbered(const struct live_job *job, int number);
struct live_host *host_at(const struct live_job *job, const char *address);

/* samples.c */

enum manner {
    MANNER_UNSEEN, /* its host does not answer */
    MANNER_GONE,
    MANNER_STOPPED,
    MANNER_IN_KERNEL,
    MANNER_ASLEEP,
    MANNER_SPINNING,
    MANNER_RUNNING, /* on and off */
};

enum gpu_state {
    GPU_UNKNOWN,
    GPU_IDLE,
    GPU_WAITING, /* a kernel runs all the time, and does nothing */
    GPU_WORKING,
};

enum manner manner_of(const struct live_rank *rank);
enum gpu_state gpu_state_of(const struct live_rank *rank);
bool is_busy(const struct live_rank *rank);
bool is_computing(const struct live_rank *rank);
bool has_spinning_thread(const struct live_rank *rank);

static inline bool is_present(const struct live_rank *rank)
{
    return manner_of(rank) > MANNER_GONE;
}

/* traffic.c */

enum comm_library library_of(const struct live_job *job);
bool has_connections(const struct live_job *job);
bool exchanges_over_tcp(const struct live_job *job, uint64_t least_bytes);

/* Whether its ranks could exchange data without our seeing it. */
bool is_out_of_sight(const struct live_job *job);

/* progress.c */

bool is_past_stall_timeout(const struct live_job *job);

/* For how long it is known to have made no progress. */
unsigned still_seconds(const struct live_job *job);

/* waiting.c */

/* Whether it is seen to wait for other ranks. */
bool is_waiting(const struct live_job *job, const struct live_rank *rank);
bool has_waiting_rank(const struct live_job *job);

/* NCCL with no kernel anywhere, or gloo with no connection. Waiting ranks do not show then. */
bool may_be_setting_up(const struct live_job *job);

/* These two go by its stack. */
bool is_in_collective(const struct live_rank *rank);
bool is_in_set_up(const struct live_rank *rank);

/* Where its stack is, as in "all_reduce, called by step (train.py:31)"; or "". */
NEVER_NULL char *place_of(const struct live_rank *rank);

/* Which ranks the others seem to wait for: a flag for each, or NULL. The caller frees it. */
bool *find_awaited(const struct live_job *job);

/* wording.c */

/* "is asleep (python, process 7, in hrtimer_nanosleep), at load (data.py:9), its GPU idle" */
NEVER_NULL char *describe_rank(const struct live_rank *rank);

NEVER_NULL const char *describe_absent(const struct absent_rank *rank);

/* signs.c */

bool has_ranks_elsewhere(const struct live_job *job);

/* Nobody's, unless the job stands still. */
struct holdup holdup_of(const struct live_job *job);

/* Whether it is sure to wait in vain, rather than merely quiet. */
bool has_stalled(const struct live_job *job, const struct holdup *holdup);
