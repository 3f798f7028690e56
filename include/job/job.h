/* A program on many ranks: mpirun on the first host, and its daemons started by the agents. */
#pragma once

#include "common/environment.h"
#include "fleet/fleet.h"
#include "logs/job_outcome.h"

struct launch;

struct job {
    struct node **nodes; /* in rank order */
    size_t node_count;
    const struct run *run; /* for its variables and GPUs a rank; may be NULL */
    bool without_run_variables;
    const int *slots; /* by place in the fleet; NULL: what the cluster file and the run say */
    bool uses_no_devices;
    bool keeps_nccl_log; /* in nccl.rankN.HOST.log, apart from the rank's output */
    struct string_list words;
    bool under_prefix;       /* the first word is a path under each host's prefix */
    double timeout_seconds;  /* 0: none */
    const char *logs;        /* an existing folder */
    const char *id;          /* of a user's job, which the hosts record; else NULL */
    const char *description; /* for that record */
    struct launch *launch;   /* of a user's job, else NULL: see job/launch.h */

    /* Whole lines of a rank's descriptor 1 or 2. */
    void (*output)(void *context, const struct node *node, int fd, const char *lines, size_t size);
    /* Unless NULL, the program is nccl-bench, and this gets each of its records. */
    void (*record)(void *context, const struct node *node, const char *line, size_t size);
    /* Adds to the environment of a host's ranks, after all else. May be NULL. */
    void (*variables)(void *context, const struct node *node, struct environment *environment);
    /* Asked several times a second; true ends the job as its timeout would. May be NULL. */
    bool (*is_overdue)(void *context);
    /* Asked after every event, for text to append to rank 0's input. NULL: ranks read nothing. */
    void (*input)(void *context, struct buffer *text);
    void *context;
};

/* An `output` that shows the lines with -v, behind their host's name. It needs no context. */
void job_echo(void *context, const struct node *node, int fd, const char *lines, size_t size);

/* How many GPUs the run takes on this node. With NULL, one for each slot. */
int run_gpus(const struct run *run, const struct node *node);

/* How many processes the job has on this node. */
int job_slots(const struct job *job, const struct node *node);
int job_process_count(const struct job *job);

struct job_handle;

/* `job` must outlive the handle. `findings` gets the warnings that the hosts send. */
NEVER_NULL struct job_handle *job_start(const struct cluster *cluster, const struct job *job,
                                        struct findings *findings);

/* Waits until the job has ended, failed or run out of time. Its ranks may still be there. */
enum job_ending job_wait(struct job_handle *handle);

/* Adds to the outcome what the ranks are doing, which tells why a job hangs. Once for a job. */
void job_snapshot(struct job_handle *handle);

/* Returns once nothing of the job runs on any host that we still reach, and frees the handle. */
struct job_outcome job_stop(struct job_handle *handle);

/* mpirun's own words, as a shell line. */
NEVER_NULL char *job_command_line(const struct cluster *cluster, const struct job *job);

/* Plain ssh reaches neither a container nor a node that needs srun. */
bool job_can_start_by_hand(const struct cluster *cluster);

/* The same job as a shell line for the first host, with plain ssh between the hosts. */
NEVER_NULL char *job_by_hand(const struct cluster *cluster, const struct job *job);

/* Warns of the options in [mpi] args that the cluster file's own keys overrule. */
void job_check_user_args(const struct cluster *cluster, struct findings *findings);
