/* Looks at a running job through its hosts' agents. The job goes on. */
#pragma once

#include "job/job.h"
#include "logs/live_job.h"

struct snapshot_request {
    struct node *const *nodes;
    size_t node_count;
    bool is_partial; /* the job may have other hosts too */
    /* The processes to look at, by node, each as known_rank messages. NULL: all of the login's. */
    const struct buffer *own_ranks;

    enum live_purpose purpose;
    unsigned stall_timeout;
    const char *folder; /* for the dumps; may be NULL */
    double deadline;    /* by clock_seconds, for the questions after the watch; 0: none */
};

/* A host that does not answer within some seconds counts as unreached. */
struct found_jobs snapshot_find_all(const struct snapshot_request *request);

/* The job with this id, or with NULL the largest. NULL if there is none. */
struct live_job *snapshot_find(const struct snapshot_request *request, const char *id);

/* Samples the job until it can be told how it stands. */
void snapshot_watch(const struct snapshot_request *request, struct live_job *job);

/* Asks its ranks why, unless it makes progress, and concludes. */
void snapshot_question(const struct snapshot_request *request, struct live_job *job);

/* Writes every rank's state into the folder, and returns the file's path. */
NEVER_NULL char *snapshot_save(const struct live_job *job, const char *folder);

/* Of a job that we supervise, which has run out of time or is interrupted. May be NULL. */
struct live_job *snapshot_of_own_job(const struct job *job, const struct job_outcome *outcome);

/* For one of our jobs that is about to be ended: warns if a rank holds it up. */
void snapshot_before_stop(struct fleet *fleet, const char *id, const char *folder,
                          struct findings *findings);

/*
 * For a detached job that its hosts ended at its time limit: checks the samples that they kept.
 * Returns false, with no finding, if those tell nothing.
 */
bool snapshot_check_last_samples(struct fleet *fleet, const char *id, double limit_seconds,
                                 struct findings *findings);
