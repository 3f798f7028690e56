/* How a job went, and whose fault it was if it failed. */
#pragma once

#include "common/buffer.h"
#include "logs/job_log.h"

#define JOB_ENDING_LOG "ending.log"
#define RANK_LOG_NAME "rank%u.%s.log" /* of a rank, on a host */
#define NCCL_LOG_NAME "nccl." RANK_LOG_NAME

struct live_job;

struct rank_outcome {
    const char *host; /* NULL until it starts */
    size_t end_order; /* 1 for the first to end; 0 while it has not */
    int status;
    int signal;
    bool told_to_stop;
    struct buffer last_words;     /* the end of its diagnostics */
    const struct log_source *log; /* may be NULL */
    uint32_t pid;
    char *last_line; /* when the snapshot was taken */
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
    bool is_deploy_due; /* one of its hosts lacks an artifact, or has an old one */
    int mpirun_status;
    struct buffer mpirun_words;
    const char *daemon_host;
    struct buffer daemon_words;
    struct string_list hosts;
    struct string_list mpi_names; /* what mpirun calls each of them */
    struct rank_outcome *ranks;
    size_t rank_count;
    struct job_log *log;       /* all that the job printed; may be NULL */
    struct live_job *snapshot; /* from just before we ended it; may be NULL */
};

/* Every rank ran and ended well, and so did mpirun. */
bool job_succeeded(const struct job_outcome *outcome);

/* Adds the findings that explain a failure. `logs` is where to read more. */
void job_diagnose(const struct job_outcome *outcome, const char *logs, struct findings *findings);

/* The hosts that this diagnosis blames. One may be named twice. */
struct string_list job_blamed_hosts(const struct job_outcome *outcome);

/* Lines for JOB_ENDING_LOG, which the rules for logs read too. "" for a job that succeeded. */
NEVER_NULL char *job_describe_ending(const struct job_outcome *outcome);

void job_outcome_release(struct job_outcome *outcome);
