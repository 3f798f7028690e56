/* How a job went, and whose fault it was if it failed. */
#pragma once

#include "analysis/findings.h"
#include "common/buffer.h"

struct rank_outcome {
    const char *host; /* NULL until it starts */
    size_t end_order; /* 1 for the first to end; 0 while it has not */
    int status;
    int signal;
    bool told_to_stop;
    struct buffer last_words; /* the end of its diagnostics */
};

enum job_ending {
    JOB_EXITED,
    JOB_TIMED_OUT,
    JOB_NEVER_STARTED,
    JOB_DAEMON_FAILED,
    JOB_CUT_SHORT, /* by a lost host or a signal, which has its own finding */
};

struct job_outcome {
    enum job_ending ending;
    double seconds_allowed;
    int mpirun_status;
    struct buffer mpirun_words;
    const char *daemon_host;
    struct buffer daemon_words;
    struct string_list hosts;
    struct string_list mpi_names; /* what mpirun calls each of them */
    struct rank_outcome *ranks;
    size_t rank_count;
};

/* Every rank ran and ended well, and so did mpirun. */
bool job_succeeded(const struct job_outcome *outcome);

/* Adds the findings that explain a failure. `logs` is where to read more. */
void job_diagnose(const struct job_outcome *outcome, const char *logs, struct findings *findings);

void job_outcome_release(struct job_outcome *outcome);
