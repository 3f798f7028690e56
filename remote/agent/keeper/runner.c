#include "runner.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "../support/processes.h"

enum {
    LAUNCHER_TASK = 1,
    PING_SECONDS = 1,
    /* A process that is stuck in a driver outlasts SIGKILL. */
    STOPPING_SECONDS = 40,
};

static int start_on_host(struct runner *runner, const struct site *site, struct error *error)
{
    int orders[2];
    int answers[2];
    bool has_pipes = pipe2(orders, O_CLOEXEC) == 0 && pipe2(answers, O_CLOEXEC) == 0;
    pid_t pid = has_pipes ? fork() : -1;
    if (pid < 0)
        return error_errno(error, "cannot start a process");
    if (pid == 0) {
        descriptors_keep((int[]){orders[0], answers[1], -1}, 3);
        execl("/proc/self/exe", "nccl-agent", "serve-job", site->prefix, site->host_name, NULL);
        _exit(126);
    }
    close(orders[0]);
    close(answers[1]);
    channel_open(&runner->channel, answers[0], orders[1]);
    return 0;
}

int runner_start(struct runner *runner, const struct site *site, struct span container,
                 container_start_f *start_container, uint32_t silence_seconds, struct error *error)
{
    *runner = (struct runner){.complaints = -1, .silence_seconds = silence_seconds};
    if (!container.size)
        return start_on_host(runner, site, error);
    struct container_pipes pipes;
    if (start_container(site, container, &pipes, error) < 0)
        return -1;
    channel_open(&runner->channel, pipes.answers, pipes.orders);
    runner->complaints = pipes.complaints;
    return 0;
}

void runner_launch(struct runner *runner, const char *arguments, size_t size)
{
    if (runner->has_launched || runner->stop_time > 0)
        return;
    AUTO(buffer) request = {0};
    task_header_put(&request, &(struct task_header){TASK_JOB, false});
    buffer_append(&request, arguments, size);
    channel_send(&runner->channel, FRAME_START, LAUNCHER_TASK, request.data, request.size);
    runner->has_launched = runner->is_launcher_running = true;
}

void runner_give_notice(struct runner *runner)
{
    channel_send(&runner->channel, FRAME_NOTICE, LAUNCHER_TASK, NULL, 0);
}

void runner_stop(struct runner *runner, double now)
{
    if (runner->stop_time > 0)
        return;
    runner->stop_time = now;
    channel_send(&runner->channel, runner->is_launcher_running ? FRAME_STOP : FRAME_GOODBYE,
                 LAUNCHER_TASK, NULL, 0);
}

void runner_watch(struct runner *runner, struct polls *polls)
{
    channel_watch(&runner->channel, polls);
    runner->complaints_slot = polls_add(polls, runner->complaints, POLLIN);
}

static void send_number(struct runner *runner, enum frame_type type, uint32_t number)
{
    AUTO(buffer) payload = {0};
    wire_put_u32(&payload, number);
    channel_send(&runner->channel, (uint8_t)type, LAUNCHER_TASK, payload.data, payload.size);
}

static void take_frame(struct runner *runner, const struct frame *frame,
                       const struct runner_events *events)
{
    if (frame->type == FRAME_EXIT && frame->size == 1) {
        runner->is_launcher_running = false;
        if (runner->stop_time > 0)
            channel_send(&runner->channel, FRAME_GOODBYE, 0, NULL, 0);
        events->launcher_ended(events->context, (uint8_t)*frame->payload);
    } else if (frame->type == FRAME_REPORT) {
        runner->credit_owed += frame->size;
        events->reports(events->context, frame->payload, frame->size);
    } else if (frame->type == FRAME_OUTPUT || frame->type == FRAME_DIAGNOSTICS) {
        runner->credit_owed += frame->size;
        events->output(events->context, frame->payload, frame->size);
    }
}

static void read_complaints(struct runner *runner, const struct runner_events *events)
{
    char chunk[4096];
    ssize_t got = read(runner->complaints, chunk, sizeof(chunk));
    if (got > 0) {
        events->output(events->context, chunk, (size_t)got);
    } else if (got == 0 || errno != EAGAIN) {
        close(runner->complaints);
        runner->complaints = -1;
    }
}

void runner_advance(struct runner *runner, const struct polls *polls, double now, bool has_room,
                    const struct runner_events *events)
{
    if (polls_woke(polls, runner->complaints_slot))
        read_complaints(runner, events);
    if (runner_is_gone(runner))
        return;
    struct frame frame;
    channel_read(&runner->channel, polls);
    while (channel_next(&runner->channel, PROTOCOL_CHUNK, &frame))
        take_frame(runner, &frame, events);
    if (runner->credit_owed && has_room)
        send_number(runner, FRAME_CREDIT, (uint32_t)TAKE(runner->credit_owed));
    if (now >= runner->next_ping) {
        send_number(runner, FRAME_PING, runner->silence_seconds);
        runner->next_ping = now + PING_SECONDS;
    }
    if (runner->stop_time > 0 && now - runner->stop_time > STOPPING_SECONDS)
        channel_close(&runner->channel);
    if (runner_is_gone(runner) && runner->stop_time == 0)
        events->broke(events->context);
}
