/*
 * One launch of nccl-bench --groups. Once every process is ready, rank 0 is sent a line for each
 * round, and each group's first process answers with a record.
 */
#pragma once

#include "analysis/isolate.h"
#include "deploy/operation.h"
#include "job/job.h"

/* The whole search, which may take several launches. */
struct search_job {
    struct operation *operation;
    struct node **nodes; /* the whole fleet, in its order, like the search's hosts */
    struct isolate_state *state;
    enum backend backend;
    const char *folder; /* each launch's logs go in a new folder here */

    struct conclusion conclusion;
    bool is_concluded; /* else it gave up */
    size_t launches;
    struct string_list *bus_ids; /* for each host, of its ranks' GPUs */

    size_t hosts_launched; /* these two are for the lines of progress */
    char phase[24];
};

struct process {
    bool is_ready;
    bool is_frozen; /* its heartbeat stopped while others went on */
    size_t host;
    bool has_spoken;
    bool was_heard; /* since the last check */
    int silent_seconds;
    size_t sample; /* that it is measuring, counted from 1 */
};

struct round_driver {
    struct search_job *search;
    struct job job;
    int *slots;
    struct index_list *ranks; /* for each host, in order */
    struct process *processes;
    size_t process_count;
    size_t ready_count;
    json_t *memories; /* the GPUs seen, as keys */
    size_t awaited;   /* groups */
    bool has_failure; /* such a sample has its cause, and is still planned */
    bool is_overdue;
    double deadline;
    double seconds_allowed;
    double next_check; /* for frozen processes */
};

/* Fills in the job for the hosts that are not out. */
void round_driver_create(struct round_driver *driver, struct search_job *search, const char *logs);
void round_driver_release(struct round_driver *driver);

/* Whether some sample awaits its outcome, after planning a round if none did. */
bool search_job_has_work(struct search_job *search);
