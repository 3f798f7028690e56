#include "serve.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/frame.h"
#include "keeper/keeper.h"
#include "supervisor.h"
#include "support/processes.h"

enum {
    MAX_TASKS = 64,
    FDS_PER_TASK = CHANNEL_COUNT + 2,
    EXIT_SECONDS = 12,
    LONGEST_WAIT_MS = 1000,
};

struct running_task {
    uint32_t id;
    bool links_keeper;
    struct supervisor process; /* a closed descriptor is -1 */
    struct buffer input;
    size_t input_offset;
    bool input_ended;
    size_t output_credit;
    uint8_t status;
};

struct server {
    const struct site *site;
    struct frame_splitter inbox;
    struct buffer outbox;
    struct running_task tasks[MAX_TASKS];
    size_t task_count;
    double silence_seconds;
    double timeout_seconds;
    bool finished;
};

static void close_end(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* A keeper calls this, and never closes the lifeline. */
static int start_container(const struct site *site, struct span arguments,
                           struct container_pipes *pipes, struct error *error)
{
    AUTO(buffer) request = {0};
    struct supervisor process;
    task_header_put(&request, &(struct task_header){TASK_CONTAINER, false});
    buffer_append(&request, arguments.data, arguments.size);
    if (supervisor_start(site, wire_read(&request), &process, error) < 0)
        return -1;
    *pipes = (struct container_pipes){process.input, process.channels[CHANNEL_OUTPUT],
                                      process.channels[CHANNEL_DIAGNOSTICS]};
    return 0;
}

static void start_task(struct server *server, const struct frame *frame)
{
    struct error error;
    struct running_task task = {.id = frame->id, .output_credit = PROTOCOL_OUTPUT_WINDOW};
    struct wire_reader request = {frame->payload, frame->size, false};
    struct wire_reader arguments = request;
    enum task_kind kind = task_header_get(&arguments).kind;
    task.links_keeper = kind == TASK_START_KEEPER || kind == TASK_LINK_KEEPER;
    if (server->task_count == MAX_TASKS) {
        error_format(&error, "the agent has too many tasks");
    } else if ((kind != TASK_START_KEEPER ||
                keeper_spawn(server->site, arguments, start_container, &error) == 0) &&
               supervisor_start(server->site, request, &task.process, &error) == 0) {
        server->tasks[server->task_count++] = task;
        return;
    }
    frame_put(&server->outbox, FRAME_DIAGNOSTICS, frame->id, error.text, strlen(error.text));
    frame_put(&server->outbox, FRAME_EXIT, frame->id, &(uint8_t){TASK_FAILED}, 1);
}

static void pass_to_task(struct running_task *task, const struct frame *frame)
{
    if (frame->type == FRAME_INPUT && task->process.input >= 0)
        buffer_append(&task->input, frame->payload, frame->size);
    else if (frame->type == FRAME_INPUT_END)
        task->input_ended = true;
    else if (frame->type == FRAME_CREDIT)
        task->output_credit +=
            wire_get_u32(&(struct wire_reader){frame->payload, frame->size, false});
    else if (frame->type == FRAME_STOP && task->process.lifeline >= 0)
        shutdown(task->process.lifeline, SHUT_WR);
    else if (frame->type == FRAME_NOTICE && task->process.notice >= 0)
        write_all(task->process.notice, "!", 1);
}

static void read_controller(struct server *server)
{
    static char chunk[1 << 18];
    ssize_t got = read(STDIN_FILENO, chunk, sizeof(chunk));
    if (got <= 0) {
        server->finished |= got == 0 || errno != EAGAIN;
        return;
    }
    server->silence_seconds = 0;
    frame_splitter_feed(&server->inbox, chunk, (size_t)got);
    struct frame frame;
    int found;
    while ((found = frame_splitter_next(&server->inbox, PROTOCOL_MAX_START, &frame)) > 0) {
        if (frame.type == FRAME_START)
            start_task(server, &frame);
        if (frame.type == FRAME_PING && frame.size == sizeof(uint32_t))
            server->timeout_seconds =
                wire_get_u32(&(struct wire_reader){frame.payload, frame.size, false});
        server->finished |= frame.type == FRAME_GOODBYE;
        for (size_t i = 0; i < server->task_count; i++)
            if (server->tasks[i].id == frame.id)
                pass_to_task(&server->tasks[i], &frame);
    }
    server->finished |= found < 0;
}

static void write_controller(struct server *server)
{
    if (server->outbox.size == 0)
        return;
    ssize_t sent = write(STDOUT_FILENO, server->outbox.data, server->outbox.size);
    if (sent >= 0)
        buffer_consume(&server->outbox, (size_t)sent);
    else if (errno != EAGAIN)
        server->finished = true;
}

static void feed_task(struct server *server, struct running_task *task)
{
    size_t waiting = task->input.size - task->input_offset;
    if (waiting && task->process.input >= 0) {
        ssize_t sent = write(task->process.input, task->input.data + task->input_offset, waiting);
        if (sent > 0) {
            AUTO(buffer) credit = {0};
            wire_put_u32(&credit, (uint32_t)sent);
            frame_put(&server->outbox, FRAME_CREDIT, task->id, credit.data, credit.size);
            task->input_offset += (size_t)sent;
        } else if (errno != EAGAIN) {
            close_end(&task->process.input);
        }
    }
    /* Moving the rest down only once half is sent keeps the copying linear. */
    if (task->input_offset * 2 >= task->input.size) {
        buffer_consume(&task->input, task->input_offset);
        task->input_offset = 0;
    }
    if (task->input_ended && task->input.size == 0)
        close_end(&task->process.input);
}

static void drain_channel(struct server *server, struct running_task *task, int channel)
{
    char chunk[PROTOCOL_CHUNK];
    int *fd = &task->process.channels[channel];
    while (*fd >= 0 && task->output_credit) {
        size_t room = task->output_credit < sizeof(chunk) ? task->output_credit : sizeof(chunk);
        ssize_t got = read(*fd, chunk, room);
        if (got <= 0) {
            /* Once the task is over, do not wait for a stranger who was handed the pipe. */
            if (got == 0 || errno != EAGAIN || task->process.lifeline < 0)
                close_end(fd);
            return;
        }
        frame_put(&server->outbox, (uint8_t)(FRAME_OUTPUT + channel), task->id, chunk, (size_t)got);
        task->output_credit -= (size_t)got;
    }
}

/* Returns true once the task has ended and all its output is in the outbox. */
static bool advance_task(struct server *server, struct running_task *task)
{
    char byte;
    if (task->process.lifeline >= 0 && read(task->process.lifeline, &byte, 1) == 0) {
        int status = 0;
        waitpid(task->process.pid, &status, 0);
        task->status = (uint8_t)exit_status_of(status);
        close_end(&task->process.lifeline);
    }
    feed_task(server, task);
    bool ended = task->process.lifeline < 0;
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        drain_channel(server, task, channel);
        ended &= task->process.channels[channel] < 0;
    }
    return ended;
}

static void advance_tasks(struct server *server)
{
    for (size_t i = server->task_count; i-- > 0;) {
        struct running_task *task = &server->tasks[i];
        if (!advance_task(server, task))
            continue;
        frame_put(&server->outbox, FRAME_EXIT, task->id, &task->status, 1);
        /* The controller may have moved on to a new agent. If not, its next ping undoes this. */
        if (task->links_keeper)
            server->timeout_seconds = PROTOCOL_AGENT_TIMEOUT_SECONDS;
        close_end(&task->process.input);
        close_end(&task->process.notice);
        buffer_release(&task->input);
        *task = server->tasks[--server->task_count];
    }
}

static void wait_for_events(const struct server *server, int timeout_ms)
{
    struct pollfd fds[2 + MAX_TASKS * FDS_PER_TASK];
    nfds_t count = 0;
    fds[count++] = (struct pollfd){STDIN_FILENO, POLLIN, 0};
    fds[count++] = (struct pollfd){server->outbox.size ? STDOUT_FILENO : -1, POLLOUT, 0};
    for (size_t i = 0; i < server->task_count; i++) {
        const struct running_task *task = &server->tasks[i];
        fds[count++] = (struct pollfd){task->process.lifeline, POLLIN, 0};
        fds[count++] = (struct pollfd){task->input.size ? task->process.input : -1, POLLOUT, 0};
        for (int channel = 0; channel < CHANNEL_COUNT && task->output_credit; channel++)
            fds[count++] = (struct pollfd){task->process.channels[channel], POLLIN, 0};
    }
    poll(fds, count, timeout_ms);
}

/* The supervisors end their own tasks and remove their folders; the kill is for a dead one's. */
static void end_tasks(struct server *server)
{
    for (size_t i = 0; i < server->task_count; i++) {
        if (server->tasks[i].process.lifeline >= 0)
            shutdown(server->tasks[i].process.lifeline, SHUT_WR);
        /* This is how an agent in a container learns of the end. */
        close_end(&server->tasks[i].process.input);
    }
    double deadline = clock_seconds() + EXIT_SECONDS;
    for (size_t i = 0; i < server->task_count; i++) {
        struct pollfd lifeline = {server->tasks[i].process.lifeline, POLLIN, 0};
        while (lifeline.fd >= 0 && clock_seconds() < deadline && poll(&lifeline, 1, 100) <= 0)
            continue;
    }
    descendants_kill();
}

/* A keeper has its own limit, at which it closes the link. */
static bool has_timed_out(const struct server *server)
{
    for (size_t i = 0; i < server->task_count; i++)
        if (server->tasks[i].links_keeper && server->tasks[i].process.lifeline >= 0)
            return false;
    return server->silence_seconds > server->timeout_seconds;
}

int serve(const struct site *site, int ping_ms)
{
    static struct server server;
    server.site = site;
    server.timeout_seconds = PROTOCOL_AGENT_TIMEOUT_SECONDS;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);

    AUTO(buffer) hello = {0};
    wire_put_text(&hello, site->prefix);
    wire_put_text(&hello, site->home);
    frame_put(&server.outbox, FRAME_HELLO, 0, hello.data, hello.size);

    double now = clock_seconds();
    double next_ping = now + ping_ms / 1e3;
    while (!server.finished) {
        write_controller(&server);
        double until_ping = next_ping - clock_seconds();
        int wait_ms = until_ping > 0 ? (int)(until_ping * 1e3) + 1 : 0;
        wait_for_events(&server, wait_ms < LONGEST_WAIT_MS ? wait_ms : LONGEST_WAIT_MS);
        double turn = clock_seconds() - now;
        now += turn;
        server.silence_seconds += clock_counted_turn(turn);
        read_controller(&server);
        advance_tasks(&server);
        if (now >= next_ping) {
            frame_put(&server.outbox, FRAME_PING, 0, NULL, 0);
            next_ping = now + ping_ms / 1e3;
        }
        server.finished |= has_timed_out(&server);
    }
    end_tasks(&server);
    return 0;
}
