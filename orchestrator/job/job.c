/* Supervises a job. mpirun's exit status is only one witness: each rank reports for itself. */
#include <math.h>
#include <string.h>

#include "base/console.h"
#include "base/output_queue.h"
#include "common/clock.h"
#include "common/frame.h"
#include "fleet/task.h"
#include "job/snapshot.h"
#include "job/user_command.h"
#include "mpirun.h"
#include "rank_output.h"

enum {
    START_SECONDS = 30,
    /* mpirun normally ends a failed job in a second or two, but can hang doing so. */
    ABORT_SECONDS = 5,
    SHUTDOWN_SECONDS = 15,
    KEPT_WORDS = 16384,
    MAX_REPORT = 4096,
    MAX_DAEMON_REQUEST = 1 << 20,
};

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
    struct rank_output *outputs;
    struct daemon_request *requests;
    size_t request_count;
    size_t running_tasks;
    size_t started_ranks;
    size_t ended_ranks;
    double began;
    double first_failure; /* 0: none */
    double last_end;      /* of the last rank; 0 until all have ended */
    bool is_settled;      /* how the job ends */
    bool is_stopping;
    bool mpirun_lingered;
};

static void start_launcher(struct job_host *host, const char *daemon_command);

/* The first ending counts. */
static void settle(struct job_handle *handle, enum job_ending ending)
{
    if (!handle->is_settled)
        handle->outcome.ending = ending;
    handle->is_settled = true;
}

static void take_daemon_request(struct job_handle *handle, const struct frame *frame)
{
    struct daemon_request *request = NULL;
    for (size_t i = handle->request_count; i-- > 0 && !request;)
        if (handle->requests[i].sender == frame->id)
            request = &handle->requests[i];
    if (!request && handle->request_count >= handle->job->node_count)
        return;
    if (!request)
        request = APPEND(handle->requests, handle->request_count);
    request->sender = frame->id;
    buffer_append_capped(&request->bytes, frame->payload, frame->size, MAX_DAEMON_REQUEST);
    if (frame->type != JOB_DAEMON_END)
        return;
    struct wire_reader reader = wire_read(&request->bytes);
    struct daemon_launch launch = daemon_launch_get(&reader);
    for (size_t i = 1; i < handle->job->node_count && !handle->is_settled; i++) {
        struct job_host *host = &handle->hosts[i];
        if (!host->was_started && strcmp(host->mpi_name, launch.host) == 0)
            start_launcher(host, launch.command);
    }
    buffer_release(&request->bytes);
}

static void warn_of_leftovers(const struct job_host *host, struct wire_reader list)
{
    AUTO(leftovers) leftovers = leftovers_read(list);
    findings_add(host->handle->findings, SEVERITY_WARNING, FINDING_BACKGROUND_KILLED,
                 host->node->host->name, LEFTOVERS_FIX,
                 "what a rank left running in the background is killed when the job ends: %s",
                 leftovers.names);
}

static void take_rank_report(struct job_host *host, const struct frame *frame)
{
    struct job_handle *handle = host->handle;
    struct rank_outcome *rank = &handle->outcome.ranks[frame->id];
    struct rank_output *output = &handle->outputs[frame->id];
    if (frame->type == JOB_RANK_STARTED && !rank->host) {
        rank->host = host->node->host->name;
        rank_output_open(output, handle->job, host->node, frame->id, handle->outcome.log);
        handle->started_ranks++;
    }
    if (rank->host != host->node->host->name || rank->end_order)
        return;
    struct wire_reader reader = {frame->payload, frame->size, false};
    if (frame->type == JOB_RANK_PROCESS) {
        rank->pid = wire_get_u32(&reader);
    } else if (frame->type == JOB_RANK_LEFTOVERS) {
        warn_of_leftovers(host, reader);
    } else if (frame->type == JOB_RANK_EXIT) {
        rank->end_order = ++handle->ended_ranks;
        if (handle->ended_ranks == handle->outcome.rank_count)
            handle->last_end = clock_seconds();
        struct rank_exit ending = rank_exit_get(&reader);
        rank->status = ending.status;
        rank->signal = ending.signal;
        rank->told_to_stop = ending.told_to_stop || handle->is_settled;
        if (rank->status && handle->first_failure == 0)
            handle->first_failure = clock_seconds();
    } else if (frame->type != JOB_RANK_STARTED) {
        rank_output_take(output, frame->type, frame->payload, frame->size);
    }
}

static void on_reports(void *context, const char *data, size_t size)
{
    struct job_host *host = context;
    struct job_handle *handle = host->handle;
    struct frame frame;
    int found;
    frame_splitter_feed(&host->reports, data, size);
    while ((found = frame_splitter_next(&host->reports, MAX_REPORT, &frame)) > 0) {
        bool is_request = frame.type == JOB_DAEMON_PART || frame.type == JOB_DAEMON_END;
        if (frame.type == JOB_UNRECORDED)
            findings_add(handle->findings, SEVERITY_WARNING, FINDING_JOB_UNRECORDED,
                         host->node->host->name, "make the prefix writable, or free some space",
                         "a deploy or destroy would not have seen this job: %.*s", (int)frame.size,
                         (const char *)frame.payload);
        else if (is_request && host == handle->hosts)
            take_daemon_request(handle, &frame);
        else if (!is_request && frame.id < handle->outcome.rank_count)
            take_rank_report(host, &frame);
    }
    if (found < 0)
        frame_splitter_release(&host->reports);
}

static void on_launcher_output(void *context, const char *data, size_t size)
{
    struct job_host *host = context;
    capped_log_write(&host->log, data, size);
    buffer_append_keeping_ends(&host->words, data, size, KEPT_WORDS, CUT_MARK);
    if (!host->handle->is_stopping)
        log_lines_feed(host->reader.lines, data, size);
}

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
            settle(handle, JOB_EXITED);
        else if (handle->first_failure == 0)
            handle->first_failure = clock_seconds();
    } else if (status && !handle->is_settled && handle->first_failure == 0) {
        handle->outcome.daemon_host = host->node->host->name;
        buffer_append_text(&handle->outcome.daemon_words, buffer_text(&host->words));
        settle(handle, JOB_DAEMON_FAILED);
    }
}

static void start_launcher(struct job_host *host, const char *daemon_command)
{
    static const struct task_events events = {.output = on_launcher_output,
                                              .diagnostics = on_launcher_output,
                                              .reports = on_reports,
                                              .ended = on_launcher_ended};
    struct job_handle *handle = host->handle;
    const char *name = host->node->host->name;
    if (!node_is_usable(host->node))
        return;
    host->was_started = true;
    host->log.path = daemon_command ? xformat("%s/daemon.%s.log", handle->job->logs, name)
                                    : xformat("%s/mpirun.log", handle->job->logs);
    log_reader_open(&host->reader, handle->outcome.log, name, -1);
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

static void show_progress(const struct job_handle *handle)
{
    size_t ranks = handle->outcome.rank_count;
    if (handle->started_ranks < ranks)
        console_phase_update("%zu of %zu ranks started", handle->started_ranks, ranks);
    else
        console_phase_update("%zu of %zu ranks running", ranks - handle->ended_ranks, ranks);
}

static bool supervise(void *context)
{
    struct job_handle *handle = context;
    const struct job *job = handle->job;
    size_t ranks = handle->outcome.rank_count;
    double now = clock_seconds();
    double start_seconds = START_SECONDS + (double)job->node_count / 2;
    show_progress(handle);
    if (handle->is_settled)
        return true;

    feed_first_rank(handle);
    for (size_t i = 0; i < job->node_count && handle->started_ranks < ranks; i++)
        if (!node_is_usable(job->nodes[i]))
            settle(handle, JOB_CUT_SHORT);
    bool mpirun_is_gone = !handle->hosts[0].task;
    if (handle->first_failure > 0 && now - handle->first_failure > ABORT_SECONDS &&
        (!mpirun_is_gone || !output_queue_is_congested())) {
        settle(handle, JOB_EXITED);
    } else if (handle->last_end > 0) {
        /* The ranks' own word stands, if mpirun only hangs in shutting down. */
        handle->mpirun_lingered = now - handle->last_end > SHUTDOWN_SECONDS;
        if (handle->mpirun_lingered || mpirun_is_gone)
            settle(handle, JOB_EXITED);
    } else if (is_overdue(job, now - handle->began)) {
        handle->outcome.seconds_allowed = floor(now - handle->began);
        settle(handle, handle->started_ranks < ranks ? JOB_NEVER_STARTED : JOB_TIMED_OUT);
    } else if (handle->started_ranks < ranks && now - handle->began > start_seconds &&
               !output_queue_is_congested()) {
        handle->outcome.seconds_allowed = start_seconds;
        settle(handle, JOB_NEVER_STARTED);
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
        .began = clock_seconds(),
    };
    for (size_t i = 0; i < job->node_count; i++) {
        handle->hosts[i] =
            (struct job_host){handle, job->nodes[i], .mpi_name = mpirun_host_name(cluster, job, i)};
        add_host(&handle->outcome, &handle->hosts[i]);
    }
    start_launcher(&handle->hosts[0], NULL);
    return handle;
}

enum job_ending job_wait(struct job_handle *handle)
{
    fleet_wait(handle->job->nodes[0]->fleet, supervise, handle);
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
    show_progress(handle);
    return !handle->running_tasks;
}

static void stop_launchers(struct job_handle *handle)
{
    handle->is_settled = handle->is_stopping = true;
    /* What ranks say of being ended tells nothing of why they hung. */
    for (size_t i = 0; i < handle->outcome.rank_count; i++)
        handle->outputs[i].reader.is_muted = handle->outcome.ending == JOB_TIMED_OUT;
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
