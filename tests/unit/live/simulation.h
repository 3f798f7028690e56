/* Made-up hosts a, b, c..., whose messages a live_job gets as if from their agents. */
#pragma once

#include "logs/live_job.h"

/* What a rank does in every round. Zeroed, it sleeps in a collective of gloo's. */
struct conduct {
    char state;
    bool spins;
    bool computes; /* outside the kernel */
    bool has_spinning_thread;
    const char *waits_in;
    unsigned sends_every; /* rounds; 0: never */
    bool writes;
    bool is_unconnected;
    uint32_t silent_milliseconds; /* before the first round */
    const char *unanswered;
    int gpu_use; /* 0: not known; -1: idle */
    uint32_t gpu_memory_use;
    uint64_t rdma_sent; /* by its host, in a round */
    const char *frame;  /* its innermost, if py-spy is at hand */
};

/* A host's answer, rank by rank. */
struct buffer host_answer(char name, bool has_idle_launcher);
void add_found_rank(struct buffer *answer, struct rank_identity identity,
                    struct rank_process process);

/*
 * A job whose ranks are where `layout` says, as in "01|2-|?|". A minus is a rank that is missing, a
 * question mark a host that does not answer, and a star one with a torchrun but no workers.
 */
NEVER_NULL struct live_job *simulate_layout(const char *layout, uint32_t size, bool is_partial);

/* Samples the job until it has a state, and asks for its stacks. */
void simulate_watch(struct live_job *job, enum comm_library library, enum live_purpose purpose,
                    const struct conduct *const *by_rank);
