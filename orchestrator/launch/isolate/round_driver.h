/*
 * One launch of nccl-bench --groups. Once every process is ready, rank 0 is sent a line for each
 * round, and each group's first process answers with a record.
 */
#pragma once

#include "launch/job.h"
#include "rounds.h"

struct process {
    bool is_ready;
    bool is_frozen; /* its pulse stopped while others went on */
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
