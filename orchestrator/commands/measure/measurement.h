/* One job of nccl-bench or of the user's nccl-tests, from its command line to its verdict. */
#pragma once

#include "deploy/running.h"
#include "job/job.h"
#include "model/result.h"
#include "store/results.h"

/* The caller sets the job's nodes, run and logs, the result's name, and any of the options. */
struct measurement {
    struct job job;
    struct result result;
    struct findings findings;

    bool shows_table;
    bool is_rough;
    const struct environment *variables; /* applied after all others */

    bool is_in_lab;
    struct program *program;
    struct job_handle *handle;
    bool has_heading;
    size_t shown_rows;
};

/* The run's hosts in rank order, or with NULL all. The caller frees the array. */
NEVER_NULL struct node **measurement_nodes(const struct fleet *fleet, const struct run *run,
                                           size_t *count);

/* Resolves `auto`. A GPU that does not work is a fault, and no reason to measure something else. */
enum backend measurement_backend(const struct run *run, struct node *const *nodes, size_t count);

void measurement_execute(struct operation *operation, struct measurement *measurement,
                         enum backend backend);

/* The same in two halves, so that several can run at once on different hosts. */
void measurement_start(struct operation *operation, struct measurement *measurement,
                       enum backend backend);
void measurement_finish(struct measurement *measurement);

/* Compares the result with what its hosts' links should give. */
void measurement_check(const struct operation *operation, struct measurement *measurement);

void measurement_release(struct measurement *measurement);

/* The nodes as the rules see them. The caller frees the array. */
NEVER_NULL struct checked_host *checked_hosts_of(struct node *const *nodes, size_t count);

/* The job as the store sees it. */
struct provenance provenance_of(const struct operation *operation, const struct job *job,
                                const char *command_line, bool is_complete);

/*
 * The job's hosts on which a launch runs, or whose GPUs others are using. Without a run, those are
 * the GPUs that any run takes.
 */
struct busy_hosts measurement_find_busy(struct operation *operation, const struct job *job,
                                        enum backend backend);

/* Fails such hosts, and returns false; with --force, only warns. */
bool measurement_may_start(struct operation *operation, const struct job *job,
                           enum backend backend);
