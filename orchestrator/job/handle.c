#include "handle.h"

#include <string.h>

#include "base/console.h"
#include "common/clock.h"
#include "job/user_command.h"

enum {
    START_SECONDS = 30,
    KEPT_WORDS = 16384,
    MAX_REPORT = 4096,
    MAX_DAEMON_REQUEST = 1 << 20,
};

void job_settle(struct job_handle *handle, enum job_ending ending)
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
            handle->start_launcher(host, launch.command);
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
        handle->loaded_ranks += !rank->pid;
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

void job_take_reports(void *context, const char *data, size_t size)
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

void job_take_launcher_output(void *context, const char *data, size_t size)
{
    struct job_host *host = context;
    capped_log_write(&host->log, data, size);
    buffer_append_keeping_ends(&host->words, data, size, KEPT_WORDS, CUT_MARK);
    if (!host->handle->is_stopping)
        log_lines_feed(host->reader.lines, data, size);
}

void job_open_launcher_log(struct job_host *host)
{
    struct job_handle *handle = host->handle;
    const char *name = host->node->host->name;
    host->log.path = host == handle->hosts ? xformat("%s/mpirun.log", handle->job->logs)
                                           : xformat("%s/daemon.%s.log", handle->job->logs, name);
    log_reader_open(&host->reader, handle->outcome.log, name, -1);
}

double job_start_seconds(const struct job *job)
{
    return START_SECONDS + (double)job->node_count / 2;
}

void job_show_progress(const struct job_handle *handle)
{
    size_t ranks = handle->outcome.rank_count;
    if (handle->started_ranks < ranks)
        console_phase_update("%zu of %zu ranks started", handle->started_ranks, ranks);
    else
        console_phase_update("%zu of %zu ranks running", ranks - handle->ended_ranks, ranks);
}
