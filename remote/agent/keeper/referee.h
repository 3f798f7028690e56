/* The hub's decision of when a job is over. mpirun is only one witness: it can hang, and lie. */
#pragma once

#include "common/keeper.h"
#include "common/tasks.h"

/* Set the first two and `blamed`, and zero the rest. A time is 0 until it has come. */
struct referee {
    uint32_t rank_count;
    double deadline;
    uint32_t blamed; /* the host that failed or lost the controller first, or NO_HOST */

    uint32_t ended_ranks;
    double last_end;
    double first_failure;
    bool has_daemon_failed;
    double mpirun_end;
    uint32_t mpirun_status;
    enum kept_ending stop_reason;
    double stop_deadline;
};

void referee_rank_ended(struct referee *referee, uint32_t place, struct rank_exit ending,
                        double now);
void referee_launcher_ended(struct referee *referee, uint32_t place, uint32_t status,
                            bool have_ranks_ended, double now);

/* A job that has already failed stays so. The first reason counts, and the first deadline. */
void referee_stop(struct referee *referee, enum kept_ending reason, uint32_t asker,
                  double deadline);

enum kept_ending referee_decide(const struct referee *referee, double now);
