/* Supervises a job. mpirun's exit status is only one witness: each rank reports for itself. */
#include <math.h>
#include <string.h>

#include "base/output_queue.h"
#include "common/clock.h"
#include "handle.h"
#include "job/snapshot.h"
#include "keepers.h"
#include "mpirun.h"

enum {
    /* mpirun normally ends a failed job in a second or two, but can hang doing so. */
    ABORT_SECONDS = 5,
    SHUTDOWN_SECONDS = 15,
};

static void on_launcher_ended(void *context, int status, UNUSED const char *cause)
{
    struct job_host *host = context;
    struct job_handle *handle = host->handle;
    host->task = NULL;
    handle->running_tasks--;
    if (status == TASK_LOST) {
        handle->is_settled = true;
        handle->outcome.ending = JOB_CUT_SHORT;
    } else if (host == handle->hosts) {
        handle->outcome.mpirun_status = handle->mpirun_lingered ? 0 : status;
        /* After a good job, the last ranks' reports may still be in flight. */
        if (status || handle->ended_ranks == handle->outcome.rank_count)
            job_settle(handle, JOB_EXITED);
        else if (handle->first_failure == 0)
            handle->first_failure = clock_seconds();
    } else if (status && !handle->is_settled && handle->first_failure == 0) {
        handle->outcome.daemon_host = host->node->host->name;
        buffer_append_text(&handle->outcome.daemon_words, buffer_text(&host->words));
        job_settle(handle, JOB_DAEMON_FAILED);
    }
}

static void start_launcher(struct job_host *host, const char *daemon_command)
{
    static const struct task_events events = {.output = job_take_launcher_output,
                                              .diagnostics = job_take_launcher_output,
                                              .reports = job_take_reports,
                                              .ended = on_launcher_ended};
    struct job_handle *handle = host->handle;
    if (!node_is_usable(host->node))
        return;
    host->was_started = true;
    job_open_launcher_log(host);
    AUTO(buffer) arguments = {0};
    mpirun_arguments(handle->cluster, handle->job, host->node, daemon_command, &arguments);
    host->task = task_start(host->node, TASK_JOB, &arguments, &events, host);
    handle->running_tasks++;
}

static bool is_overdue(const struct job *job, double seconds)
{
    return (job->timeout_seconds > 0 && seconds > job->timeout_seconds) ||
           (job->is_overdue && job->is_overdue(job->context));
}

static void feed_first_rank(struct job_handle *handle)
{
    const struct job *job = handle->job;
    AUTO(buffer) text = {0};
    if (job->input && handle->hosts[0].task)
        job->input(job->context, &text);
    if (text.size)
        task_write(handle->hosts[0].task, text.data, text.size);
}

static bool supervise(void *context)
{
    struct job_handle *handle = context;
    const struct job *job = handle->job;
    size_t ranks = handle->outcome.rank_count;
    double now = clock_seconds();
    double start_seconds = job_start_seconds(job);
    job_show_progress(handle);
    if (handle->is_settled)
        return true;

    if (fleet_held_signal(job->nodes[0]->fleet))
        job_settle(handle, JOB_CUT_SHORT);
    feed_first_rank(handle);
    for (size_t i = 0; i < job->node_count && handle->started_ranks < ranks; i++)
        if (!node_is_usable(job->nodes[i]))
            job_settle(handle, JOB_CUT_SHORT);
    bool mpirun_is_gone = !handle->hosts[0].task;
    if (handle->first_failure > 0 && now - handle->first_failure > ABORT_SECONDS &&
        (!mpirun_is_gone || !output_queue_is_congested())) {
        job_settle(handle, JOB_EXITED);
    } else if (handle->last_end > 0) {
        /* The ranks' own word stands, if mpirun only hangs in shutting down. */
        handle->mpirun_lingered = now - handle->last_end > SHUTDOWN_SECONDS;
        if (handle->mpirun_lingered || mpirun_is_gone)
            job_settle(handle, JOB_EXITED);
    } else if (is_overdue(job, now - handle->began)) {
        handle->outcome.seconds_allowed = floor(now - handle->began);
        job_settle(handle, handle->started_ranks < ranks ? JOB_NEVER_STARTED : JOB_TIMED_OUT);
    } else if (handle->started_ranks < ranks && now - handle->began > start_seconds &&
               !output_queue_is_congested()) {
        handle->outcome.seconds_allowed = start_seconds;
        job_settle(handle, JOB_NEVER_STARTED);
    }
    return handle->is_settled;
}

/* Open MPI and NCCL have their own names for a host. */
static void add_host(struct job_outcome *outcome, const struct job_host *host)
{
    const struct node *node = host->node;
    string_list_add(&outcome->hosts, node->host->name);
    string_list_add(&outcome->mpi_names, host->mpi_name);
    job_log_add_alias(outcome->log, host->mpi_name, node->host->name);
    for (size_t i = 0; i < node->facts->address_count; i++)
        job_log_add_alias(outcome->log, node->facts->addresses[i].text, node->host->name);
    outcome->is_deploy_due |= node->is_deploy_due;
}

struct job_handle *job_start(const struct cluster *cluster, const struct job *job,
                             struct findings *findings)
{
    size_t ranks = (size_t)job_process_count(job);
    struct job_handle *handle = xcalloc(1, sizeof(*handle));
    *handle = (struct job_handle){
        .cluster = cluster,
        .job = job,
        .findings = findings,
        .outcome = {.ranks = xcalloc(ranks, sizeof(struct rank_outcome)),
                    .rank_count = ranks,
                    .log = job_log_create(true)},
        .hosts = xcalloc(job->node_count, sizeof(*handle->hosts)),
        .outputs = xcalloc(ranks, sizeof(*handle->outputs)),
        .start_launcher = start_launcher,
        .began = clock_seconds(),
    };
    for (size_t i = 0; i < job->node_count; i++) {
        handle->hosts[i] =
            (struct job_host){handle, job->nodes[i], .mpi_name = mpirun_host_name(cluster, job, i)};
        add_host(&handle->outcome, &handle->hosts[i]);
    }
    if (job->launch)
        keepers_start(handle);
    else
        start_launcher(&handle->hosts[0], NULL);
    return handle;
}

enum job_ending job_wait(struct job_handle *handle)
{
    fleet_wait(handle->job->nodes[0]->fleet, handle->keepers ? keepers_supervise : supervise,
               handle);
    return handle->outcome.ending;
}

void job_snapshot(struct job_handle *handle)
{
    for (size_t i = 0; i < handle->outcome.rank_count; i++) {
        handle->outcome.ranks[i].last_line = rank_output_last_line(&handle->outputs[i]);
        handle->outcome.ranks[i].log = handle->outputs[i].reader.source;
    }
    handle->outcome.snapshot = snapshot_of_own_job(handle->job, &handle->outcome);
}

static bool have_launchers_ended(void *context)
{
    const struct job_handle *handle = context;
    job_show_progress(handle);
    return !handle->running_tasks;
}

static void stop_launchers(struct job_handle *handle)
{
    handle->is_settled = true;
    handle->is_stopping = !handle->keepers;
    /* What ranks say of being ended tells nothing of why they hung. */
    for (size_t i = 0; i < handle->outcome.rank_count; i++)
        handle->outputs[i].reader.is_muted = handle->outcome.ending == JOB_TIMED_OUT;
    if (handle->keepers)
        keepers_finish(handle);
    for (size_t i = 0; i < handle->job->node_count; i++)
        if (handle->hosts[i].task)
            task_stop(handle->hosts[i].task);
    fleet_wait(handle->job->nodes[0]->fleet, have_launchers_ended, handle);
}

/* What no process printed, so that the folder explains the job by itself. */
static void log_ending(const struct job *job, const struct job_outcome *outcome)
{
    AUTO_FREE char *text = job_describe_ending(outcome);
    AUTO_FREE char *path = xformat("%s/" JOB_ENDING_LOG, job->logs);
    if (*text)
        output_queue_append_to_file(path, text, strlen(text));
}

struct job_outcome job_stop(struct job_handle *handle)
{
    stop_launchers(handle);
    struct job_outcome outcome = handle->outcome;
    outcome.mpirun_words = TAKE(handle->hosts[0].words);
    for (size_t i = 0; i < outcome.rank_count; i++)
        rank_output_close(&handle->outputs[i], &outcome.ranks[i]);
    for (size_t i = 0; i < handle->job->node_count; i++) {
        struct job_host *host = &handle->hosts[i];
        free(host->mpi_name);
        frame_splitter_release(&host->reports);
        free(host->log.path);
        buffer_release(&host->words);
        log_reader_close(&host->reader);
    }
    log_ending(handle->job, &outcome);
    for (size_t i = 0; i < handle->request_count; i++)
        buffer_release(&handle->requests[i].bytes);
    free(handle->requests);
    free(handle->outputs);
    free(handle->hosts);
    free(handle);
    return outcome;
}
