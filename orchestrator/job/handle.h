/* A job under way, and what its hosts report of it. */
#pragma once

#include "common/frame.h"
#include "fleet/task.h"
#include "rank_output.h"

/* A host's launcher is mpirun on the first, and a daemon on the others. */
struct job_host {
    struct job_handle *handle;
    struct node *node;
    char *mpi_name;
    bool was_started;
    struct task *task;
    struct frame_splitter reports;
    struct capped_log log;
    struct buffer words; /* the start and the end of that */
    struct log_reader reader;
};

struct daemon_request {
    uint32_t sender;
    struct buffer bytes;
};

struct job_handle {
    const struct cluster *cluster;
    const struct job *job;
    struct findings *findings;
    struct job_outcome outcome;
    struct job_host *hosts;
    struct keepers *keepers; /* of a user's job; else its launchers are our tasks */
    void (*start_launcher)(struct job_host *host, const char *daemon_command);
    struct rank_output *outputs;
    struct daemon_request *requests;
    size_t request_count;
    size_t running_tasks;
    size_t started_ranks;
    size_t loaded_ranks; /* their programs have been found, and run */
    size_t ended_ranks;
    double began;
    double first_failure; /* 0: none */
    double last_end;      /* of the last rank; 0 until all have ended */
    bool is_settled;      /* how the job ends */
    bool is_stopping;
    bool mpirun_lingered;
};

/* The first ending counts. */
void job_settle(struct job_handle *handle, enum job_ending ending);

void job_open_launcher_log(struct job_host *host);

/* As task_events, whose context is a job_host. */
void job_take_reports(void *context, const char *data, size_t size);
void job_take_launcher_output(void *context, const char *data, size_t size);

/* Within which every rank must have started. */
double job_start_seconds(const struct job *job);

void job_show_progress(const struct job_handle *handle);
