/* Supervises a job. mpirun's exit status is only one witness: each rank reports for itself. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "base/output_queue.h"
#include "common/clock.h"
#include "common/frame.h"
#include "fleet/task.h"
#include "job/leftovers.h"
#include "mpirun.h"
#include "rank_output.h"
#include "snapshot.h"

enum {
    START_SECONDS = 30,
    /* mpirun normally ends a failed job in a second or two, but can hang doing so. */
    ABORT_SECONDS = 5,
    SHUTDOWN_SECONDS = 15,
    KEPT_WORDS = 16384,
    MAX_REPORT = 4096,
    MAX_DAEMON_REQUEST = 1 << 20,
};

struct share {
    struct supervision *supervision;
    struct node *node;
    char *mpi_name;
    bool was_started;
    struct task *task;
    struct frame_splitter reports;
    struct capped_log launcher_log;
    struct buffer launcher_words; /* the start and the end of that */
    struct log_reader launcher_reader;
};

struct daemon_request {
    uint32_t sender;
    struct buffer bytes;
};

struct supervision {
    struct operation *operation;
    const struct job *job;
    struct job_outcome *outcome;
    struct share *shares;
    struct rank_output *outputs;
    struct daemon_request *requests;
    size_t request_count;
    size_t running_tasks;
    size_t started_ranks;
    size_t ended_ranks;
    double began;
    double first_failure; /* 0: none */
    double last_end;      /* of the last rank; 0 until all have ended */
    struct hang_inquiry *inquiry;
    bool is_stopping; /* the ending is settled */
    bool has_stopped_tasks;
    bool mpirun_lingered;
};

static void start_share(struct share *share, const char *daemon_command);

static void stop_tasks(struct supervision *supervision)
{
    for (size_t i = 0; i < supervision->job->node_count && !supervision->has_stopped_tasks; i++)
        if (supervision->shares[i].task)
            task_stop(supervision->shares[i].task);
    supervision->has_stopped_tasks = true;
}

static void stop(struct supervision *supervision, enum job_ending ending)
{
    if (supervision->is_stopping)
        return;
    supervision->is_stopping = true;
    supervision->outcome->ending = ending;
    if (ending != JOB_TIMED_OUT) {
        stop_tasks(supervision);
        return;
    }
    /* What the ranks do can be seen only while they live. */
    for (size_t i = 0; i < supervision->outcome->rank_count; i++)
        supervision->outcome->ranks[i].last_line = rank_output_last_line(&supervision->outputs[i]);
    supervision->inquiry = hang_inquiry_start(supervision->job, supervision->outcome);
}

static void take_daemon_request(struct supervision *supervision, const struct frame *frame)
{
    struct daemon_request *request = NULL;
    for (size_t i = supervision->request_count; i-- > 0 && !request;)
        if (supervision->requests[i].sender == frame->id)
            request = &supervision->requests[i];
    if (!request && supervision->request_count >= supervision->job->node_count)
        return;
    if (!request)
        request = APPEND(supervision->requests, supervision->request_count);
    request->sender = frame->id;
    buffer_append_capped(&request->bytes, frame->payload, frame->size, MAX_DAEMON_REQUEST);
    if (frame->type != JOB_DAEMON_END)
        return;
    struct wire_reader reader = wire_read(&request->bytes);
    const char *name = wire_get_text(&reader);
    const char *command = wire_get_text(&reader);
    for (size_t i = 1; i < supervision->job->node_count && !supervision->is_stopping; i++) {
        struct share *share = &supervision->shares[i];
        if (!share->was_started && strcmp(share->mpi_name, name) == 0)
            start_share(share, command);
    }
    buffer_release(&request->bytes);
}

static void warn_of_leftovers(const struct share *share, struct wire_reader list)
{
    AUTO(leftovers) leftovers = leftovers_read(list);
    findings_add(share->supervision->operation->findings, SEVERITY_WARNING,
                 FINDING_BACKGROUND_KILLED, share->node->host->name, LEFTOVERS_FIX,
                 "what a rank left running in the background is killed when the job ends: %s",
                 leftovers.names);
}

static void take_rank_report(struct share *share, const struct frame *frame)
{
    struct supervision *supervision = share->supervision;
    struct rank_outcome *rank = &supervision->outcome->ranks[frame->id];
    struct rank_output *output = &supervision->outputs[frame->id];
    if (frame->type == JOB_RANK_STARTED && !rank->host) {
        rank->host = share->node->host->name;
        rank_output_open(output, supervision->job, share->node, frame->id,
                         supervision->outcome->log);
        supervision->started_ranks++;
    }
    if (rank->host != share->node->host->name || rank->end_order)
        return;
    struct wire_reader reader = {frame->payload, frame->size, false};
    if (frame->type == JOB_RANK_PROCESS) {
        rank->pid = wire_get_u32(&reader);
    } else if (frame->type == JOB_RANK_LEFTOVERS) {
        warn_of_leftovers(share, reader);
    } else if (frame->type == JOB_RANK_EXIT) {
        rank->end_order = ++supervision->ended_ranks;
        if (supervision->ended_ranks == supervision->outcome->rank_count)
            supervision->last_end = clock_seconds();
        rank->status = wire_get_u8(&reader);
        rank->signal = wire_get_u8(&reader);
        rank->told_to_stop = wire_get_u8(&reader) || supervision->is_stopping;
        if (rank->status && supervision->first_failure == 0)
            supervision->first_failure = clock_seconds();
    } else if (frame->type != JOB_RANK_STARTED) {
        rank_output_take(output, frame->type, frame->payload, frame->size);
    }
}

static void on_reports(void *context, const char *data, size_t size)
{
    struct share *share = context;
    struct supervision *supervision = share->supervision;
    struct frame frame;
    int found;
    frame_splitter_feed(&share->reports, data, size);
    while ((found = frame_splitter_next(&share->reports, MAX_REPORT, &frame)) > 0) {
        bool is_request = frame.type == JOB_DAEMON_PART || frame.type == JOB_DAEMON_END;
        if (frame.type == JOB_UNRECORDED)
            findings_add(supervision->operation->findings, SEVERITY_WARNING, FINDING_JOB_UNRECORDED,
                         share->node->host->name, "make the prefix writable, or free some space",
                         "a deploy or destroy would not have seen this job: %.*s", (int)frame.size,
                         (const char *)frame.payload);
        else if (is_request && share == supervision->shares)
            take_daemon_request(supervision, &frame);
        else if (!is_request && frame.id < supervision->outcome->rank_count)
            take_rank_report(share, &frame);
    }
    if (found < 0)
        frame_splitter_release(&share->reports);
}

static void on_launcher_output(void *context, const char *data, size_t size)
{
    struct share *share = context;
    capped_log_write(&share->launcher_log, data, size);
    buffer_append_keeping_ends(&share->launcher_words, data, size, KEPT_WORDS, CUT_MARK);
    if (!share->supervision->has_stopped_tasks)
        log_lines_feed(share->launcher_reader.lines, data, size);
}

static void on_share_ended(void *context, int status, UNUSED const char *cause)
{
    struct share *share = context;
    struct supervision *supervision = share->supervision;
    share->task = NULL;
    supervision->running_tasks--;
    if (status == TASK_LOST) {
        stop(supervision, JOB_CUT_SHORT);
        supervision->outcome->ending = JOB_CUT_SHORT;
    } else if (share == supervision->shares) {
        supervision->outcome->mpirun_status = supervision->mpirun_lingered ? 0 : status;
        /* After a good job, the last ranks' reports may still be in flight. */
        if (status || supervision->ended_ranks == supervision->outcome->rank_count)
            stop(supervision, JOB_EXITED);
        else if (supervision->first_failure == 0)
            supervision->first_failure = clock_seconds();
    } else if (status && !supervision->is_stopping && supervision->first_failure == 0) {
        supervision->outcome->daemon_host = share->node->host->name;
        buffer_append_text(&supervision->outcome->daemon_words,
                           buffer_text(&share->launcher_words));
        stop(supervision, JOB_DAEMON_FAILED);
    }
}

static void start_share(struct share *share, const char *daemon_command)
{
    static const struct task_events events = {.output = on_launcher_output,
                                              .diagnostics = on_launcher_output,
                                              .reports = on_reports,
                                              .ended = on_share_ended};
    struct supervision *supervision = share->supervision;
    const char *name = share->node->host->name;
    if (!node_is_usable(share->node))
        return;
    share->was_started = true;
    share->launcher_log.path = daemon_command
                                   ? xformat("%s/daemon.%s.log", supervision->job->logs, name)
                                   : xformat("%s/mpirun.log", supervision->job->logs);
    log_reader_open(&share->launcher_reader, supervision->outcome->log, name, -1);
    struct buffer arguments = {0};
    mpirun_arguments(supervision->operation, supervision->job, share->node, daemon_command,
                     &arguments);
    share->task = task_start(share->node, TASK_JOB, &arguments, &events, share);
    supervision->running_tasks++;
    buffer_release(&arguments);
}

static bool is_overdue(const struct job *job, double seconds)
{
    return (job->timeout_seconds > 0 && seconds > job->timeout_seconds) ||
           (job->is_overdue && job->is_overdue(job->context));
}

static void feed_first_rank(struct supervision *supervision)
{
    const struct job *job = supervision->job;
    struct buffer text = {0};
    if (job->input && supervision->shares[0].task)
        job->input(job->context, &text);
    if (text.size)
        task_write(supervision->shares[0].task, text.data, text.size);
    buffer_release(&text);
}

static bool has_wound_down(struct supervision *supervision)
{
    if (supervision->inquiry && !supervision->has_stopped_tasks &&
        hang_inquiry_conclude(supervision->inquiry)) {
        /* What ranks say of being ended tells nothing of why they hung. */
        for (size_t i = 0; i < supervision->outcome->rank_count; i++)
            supervision->outputs[i].reader.is_muted = true;
        stop_tasks(supervision);
    }
    return supervision->running_tasks == 0 && hang_inquiry_is_over(supervision->inquiry);
}

static bool is_over(void *context)
{
    struct supervision *supervision = context;
    const struct job *job = supervision->job;
    size_t ranks = supervision->outcome->rank_count;
    double now = clock_seconds();
    double start_seconds = START_SECONDS + (double)job->node_count / 2;
    if (supervision->started_ranks < ranks)
        console_phase_update("%zu of %zu ranks started", supervision->started_ranks, ranks);
    else
        console_phase_update("%zu of %zu ranks running", ranks - supervision->ended_ranks, ranks);
    if (supervision->is_stopping)
        return has_wound_down(supervision);

    feed_first_rank(supervision);
    for (size_t i = 0; i < job->node_count && supervision->started_ranks < ranks; i++)
        if (!node_is_usable(job->nodes[i]))
            stop(supervision, JOB_CUT_SHORT);
    bool mpirun_is_gone = !supervision->shares[0].task;
    if (supervision->first_failure > 0 && now - supervision->first_failure > ABORT_SECONDS &&
        (!mpirun_is_gone || !output_queue_is_congested())) {
        stop(supervision, JOB_EXITED);
    } else if (supervision->last_end > 0) {
        /* The ranks' own word stands, if mpirun only hangs in shutting down. */
        supervision->mpirun_lingered = now - supervision->last_end > SHUTDOWN_SECONDS;
        if (supervision->mpirun_lingered || mpirun_is_gone)
            stop(supervision, JOB_EXITED);
    } else if (is_overdue(job, now - supervision->began)) {
        supervision->outcome->seconds_allowed = floor(now - supervision->began);
        stop(supervision, supervision->started_ranks < ranks ? JOB_NEVER_STARTED : JOB_TIMED_OUT);
    } else if (supervision->started_ranks < ranks && now - supervision->began > start_seconds &&
               !output_queue_is_congested()) {
        supervision->outcome->seconds_allowed = start_seconds;
        stop(supervision, JOB_NEVER_STARTED);
    }
    return has_wound_down(supervision);
}

/* What no process printed, so that the folder explains the job by itself. */
static void log_ending(const struct job *job, const struct job_outcome *outcome)
{
    char *text = job_describe_ending(outcome);
    char *path = xformat("%s/" JOB_ENDING_LOG, job->logs);
    if (*text)
        output_queue_append_to_file(path, text, strlen(text));
    free(path);
    free(text);
}

static void finish(struct supervision *supervision)
{
    struct job_outcome *outcome = supervision->outcome;
    buffer_append_text(&outcome->mpirun_words, buffer_text(&supervision->shares[0].launcher_words));
    for (size_t i = 0; i < outcome->rank_count; i++)
        rank_output_close(&supervision->outputs[i], &outcome->ranks[i]);
    for (size_t i = 0; i < supervision->job->node_count; i++) {
        free(supervision->shares[i].mpi_name);
        frame_splitter_release(&supervision->shares[i].reports);
        free(supervision->shares[i].launcher_log.path);
        buffer_release(&supervision->shares[i].launcher_words);
        log_reader_close(&supervision->shares[i].launcher_reader);
    }
    log_ending(supervision->job, outcome);
    hang_inquiry_destroy(supervision->inquiry);
    for (size_t i = 0; i < supervision->request_count; i++)
        buffer_release(&supervision->requests[i].bytes);
    free(supervision->requests);
    free(supervision->outputs);
    free(supervision->shares);
}

/* Open MPI and NCCL have their own names for a host. */
static void introduce(struct job_log *log, const struct share *share)
{
    const struct node *node = share->node;
    job_log_add_alias(log, share->mpi_name, node->host->name);
    for (size_t i = 0; i < node->facts.address_count; i++)
        job_log_add_alias(log, node->facts.addresses[i].text, node->host->name);
}

void job_run(struct operation *operation, const struct job *job, struct job_outcome *outcome)
{
    *outcome = (struct job_outcome){.rank_count = (size_t)job_process_count(job),
                                    .log = job_log_create(true)};
    outcome->ranks = xcalloc(outcome->rank_count, sizeof(*outcome->ranks));
    struct supervision supervision = {
        .operation = operation,
        .job = job,
        .outcome = outcome,
        .shares = xcalloc(job->node_count, sizeof(*supervision.shares)),
        .outputs = xcalloc(outcome->rank_count, sizeof(*supervision.outputs)),
        .began = clock_seconds(),
    };
    for (size_t i = 0; i < job->node_count; i++) {
        supervision.shares[i] = (struct share){&supervision, job->nodes[i],
                                               .mpi_name = mpirun_host_name(operation, job, i)};
        string_list_add(&outcome->hosts, job->nodes[i]->host->name);
        string_list_add(&outcome->mpi_names, supervision.shares[i].mpi_name);
        introduce(outcome->log, &supervision.shares[i]);
        outcome->is_deploy_due |=
            findings_include(operation->findings, FINDING_DEPLOY_DUE, job->nodes[i]->host->name);
    }
    start_share(&supervision.shares[0], NULL);
    fleet_wait(operation->fleet, is_over, &supervision);
    finish(&supervision);
}
