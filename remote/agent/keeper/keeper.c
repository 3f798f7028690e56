#include "keeper.h"

#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/processes.h"
#include "clients.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/live.h"
#include "last_samples.h"
#include "peers.h"
#include "place.h"
#include "referee.h"
#include "runner.h"
#include "scribe.h"

enum {
    LISTENER_FD = 3,
    TURN_MS = 500,
    MAX_REPORT = 4096,
    MAX_UNWRITTEN = 16 << 20,
    SCRIBE_SECONDS = 20,
    NOTICE_SECONDS = 10, /* for a checkpoint, where `stop` gave no time of its own */
    /* Below the ports that the kernel hands out, and those that NCCL and torchrun use. */
    FIRST_PORT = 20000,
    PORT_COUNT = 8000,
    PORT_ATTEMPTS = 100,
};

struct keeper {
    struct keeper_request request;
    double now; /* the seconds for which it has been running */
    struct clients clients;
    struct peers *peers; /* NULL if they could not be met */
    struct runner runner;
    struct channel scribe;
    int folder_listener;
    struct referee referee; /* used by the hub */
    struct last_samples last_samples;
    int signals;

    struct frame_splitter reports;
    struct buffer record;
    uint32_t started_ranks;
    uint32_t ended_ranks;
    bool is_to_detach;
    bool is_stopping;
    bool is_draining;
    enum kept_ending due_ending; /* at `due_time`, if the hub has not ended the job by then */
    double due_time;
    uint32_t due_blamed;
    enum kept_ending ending;
    bool has_hub_ended;
    double end_time; /* when nothing was left but the scribe; 0 before */
    bool is_over;
};

static bool is_hub(const struct keeper *keeper)
{
    return keeper->request.place == 0;
}

static void record_line(struct keeper *keeper, const struct buffer *line)
{
    buffer_append(&keeper->record, line->data, line->size);
    channel_send(&keeper->scribe, SCRIBE_RECORD, 0, line->data, line->size);
    clients_tell(&keeper->clients, NEWS_EVENT, line->data, line->size);
}

PRINTF_LIKE(3)
static void record_event(struct keeper *keeper, const char *name, const char *members, ...)
{
    va_list args;
    va_start(args, members);
    AUTO_FREE char *text = xvformat(members, args);
    va_end(args);
    AUTO(buffer) line = {0};
    record_format_event(&line, name, text);
    record_line(keeper, &line);
}

static void tell_peers(struct keeper *keeper, enum peer_word word, uint32_t id, const void *payload,
                       size_t size)
{
    if (keeper->peers)
        peers_send(keeper->peers, word, id, payload, size);
}

/* The first ending counts. */
static void end_job(struct keeper *keeper, enum kept_ending ending, uint32_t blamed)
{
    if (keeper->ending || !ending || ending >= KEPT_ENDING_COUNT)
        return;
    keeper->ending = ending;
    keeper->is_draining = true;
    if (ending == KEPT_STOPPED && keeper->ended_ranks < keeper->started_ranks)
        record_event(keeper, "overdue", "\"ranks\": %u",
                     keeper->started_ranks - keeper->ended_ranks);
    record_event(keeper, "ending", "\"how\": \"%s\", \"host\": %d", kept_ending_name(ending),
                 (int32_t)blamed);
    tell_peers(keeper, PEER_END, blamed, &(uint8_t){(uint8_t)ending}, 1);
    if (keeper->peers)
        peers_close_door(keeper->peers);
    last_samples_end(&keeper->last_samples);
    runner_stop(&keeper->runner, keeper->now);
}

static void stop_job(struct keeper *keeper, enum kept_ending reason, uint32_t seconds,
                     uint32_t asker)
{
    bool must_pass_on = is_hub(keeper) || asker == keeper->request.place;
    if (keeper->ending || !reason || reason >= KEPT_ENDING_COUNT)
        return;
    if (must_pass_on && !(is_hub(keeper) && keeper->is_stopping))
        tell_peers(keeper, PEER_STOP, seconds, &(uint8_t){(uint8_t)reason}, 1);
    referee_stop(&keeper->referee, reason, asker, keeper->now + seconds);
    /* Only on the hub's word, so that it takes none of the ranks' ends for a failure. */
    if (is_hub(keeper) || !must_pass_on) {
        keeper->is_stopping = true;
        last_samples_end(&keeper->last_samples);
        runner_give_notice(&keeper->runner);
    }
}

/* SIGTERM starts many a script's checkpoint, and a SIGKILL right after it would tear that. */
static void end_with_notice(struct keeper *keeper, enum kept_ending ending, uint32_t blamed)
{
    bool is_from_outside = ending == KEPT_TIMED_OUT || ending == KEPT_INTERRUPTED ||
                           ending == KEPT_DISCONNECTED || ending == KEPT_ABANDONED;
    if (!is_from_outside || keeper->started_ranks < keeper->request.own_rank_count) {
        end_job(keeper, ending, blamed);
    } else if (!keeper->due_ending) {
        keeper->due_ending = ending;
        keeper->due_time = keeper->now + NOTICE_SECONDS + 1;
        keeper->due_blamed = blamed;
        keeper->is_draining = true;
        stop_job(keeper, ending, NOTICE_SECONDS, keeper->request.place);
    }
}

static void on_peer_heard(void *context, uint32_t place, const struct frame *frame)
{
    struct keeper *keeper = context;
    struct wire_reader reader = {frame->payload, frame->size, false};
    if (frame->type == PEER_RANK_ENDED) {
        referee_rank_ended(&keeper->referee, place, rank_exit_get(&reader), keeper->now);
    } else if (frame->type == PEER_LAUNCHER_ENDED) {
        referee_launcher_ended(&keeper->referee, place, frame->id, wire_get_u8(&reader),
                               keeper->now);
    } else if (frame->type == PEER_DRAIN) {
        keeper->is_draining = true;
    } else if (frame->type == PEER_STOP) {
        stop_job(keeper, wire_get_u8(&reader), frame->id, place);
    } else if (frame->type == PEER_END) {
        keeper->has_hub_ended = !is_hub(keeper);
        end_job(keeper, wire_get_u8(&reader), frame->id);
    }
}

static void on_peer_gone(void *context, uint32_t place, bool was_silent)
{
    struct keeper *keeper = context;
    /* A hub whose job failed at once has closed its door, and is not lost. */
    bool had_joined = is_hub(keeper) || peers_have_joined(keeper->peers);
    if (was_silent || (!keeper->ending && had_joined))
        record_event(keeper, "lost", "\"host\": %u", place);
    end_job(keeper, KEPT_HOST_LOST, place);
}

static void tell_hub(struct keeper *keeper, enum peer_word word, uint32_t id, const char *payload,
                     size_t size)
{
    if (is_hub(keeper))
        on_peer_heard(keeper, 0, &(struct frame){(uint8_t)word, id, payload, size});
    else
        tell_peers(keeper, word, id, payload, size);
}

static void take_rank_exit(struct keeper *keeper, const struct frame *report)
{
    struct rank_exit ending =
        rank_exit_get(&(struct wire_reader){report->payload, report->size, false});
    keeper->ended_ranks++;
    record_event(keeper, "exit", "\"rank\": %u, \"status\": %u, \"signal\": %u, \"told\": %s",
                 report->id, ending.status, ending.signal, ending.told_to_stop ? "true" : "false");
    tell_hub(keeper, PEER_RANK_ENDED, report->id, report->payload, report->size);
}

static void on_reports(void *context, const char *data, size_t size)
{
    struct keeper *keeper = context;
    struct frame report;
    int found;
    clients_tell(&keeper->clients, NEWS_REPORTS, data, size);
    frame_splitter_feed(&keeper->reports, data, size);
    while ((found = frame_splitter_next(&keeper->reports, MAX_REPORT, &report)) > 0) {
        channel_send(&keeper->scribe, report.type, report.id, report.payload, report.size);
        keeper->started_ranks += report.type == JOB_RANK_STARTED;
        if (report.type == JOB_RANK_STARTED)
            record_event(keeper, "start", "\"rank\": %u", report.id);
        else if (report.type == JOB_RANK_EXIT)
            take_rank_exit(keeper, &report);
    }
    if (found < 0)
        frame_splitter_release(&keeper->reports);
}

static void on_launcher_output(void *context, const char *data, size_t size)
{
    struct keeper *keeper = context;
    clients_tell(&keeper->clients, NEWS_LAUNCHER_OUTPUT, data, size);
    /* What it says of being ended would hide why the job was. */
    if (!keeper->ending)
        channel_send(&keeper->scribe, SCRIBE_LAUNCHER, 0, data, size);
}

static void on_launcher_ended(void *context, int status)
{
    struct keeper *keeper = context;
    char have_ranks_ended = (char)(keeper->ended_ranks >= keeper->request.own_rank_count);
    record_event(keeper, "launcher", "\"status\": %d", status);
    tell_hub(keeper, PEER_LAUNCHER_ENDED, (uint32_t)status, &have_ranks_ended, 1);
    if (is_hub(keeper))
        tell_peers(keeper, PEER_DRAIN, 0, NULL, 0);
}

static void on_runner_broke(void *context)
{
    struct keeper *keeper = context;
    end_job(keeper, keeper->request.container.size ? KEPT_CONTAINER_FAILED : KEPT_HOST_LOST,
            keeper->request.place);
}

static void on_order(void *context, struct channel *client, const struct frame *order)
{
    struct keeper *keeper = context;
    if (order->type == ORDER_SEND_RECORD) {
        channel_send(client, 0, 0, keeper->record.data, keeper->record.size);
    } else if (order->type == ORDER_STOP) {
        stop_job(keeper, KEPT_STOPPED, order->id, keeper->request.place);
    } else if (order->type == ORDER_LAUNCH) {
        runner_launch(&keeper->runner, order->payload, order->size);
        if (keeper->is_stopping)
            runner_give_notice(&keeper->runner);
    } else if (order->type == ORDER_DETACH) {
        keeper->is_to_detach = true;
    } else if (order->type == ORDER_END && order->size == 1) {
        end_with_notice(keeper, (uint8_t)*order->payload, order->id);
    }
}

/* Returns 0 if it finds none. */
static uint32_t find_free_port(uint32_t other)
{
    for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
        uint32_t port = (uint32_t)attempt;
        UNUSED ssize_t got = getrandom(&port, sizeof(port), 0);
        port = FIRST_PORT + port % PORT_COUNT;
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0)
            break;
        bool is_free = bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
        close(fd);
        if (is_free && port != other)
            return port;
    }
    return 0;
}

static void tell_ports(struct keeper *keeper, uint32_t hub_port)
{
    AUTO(buffer) news = {0};
    uint32_t master = find_free_port(0);
    keeper_ports_put(&news, &(struct keeper_ports){hub_port, master, find_free_port(master)});
    clients_tell(&keeper->clients, NEWS_PORTS, news.data, news.size);
}

/* A shutdown sends SIGTERM to all. Nothing else but SIGKILL may leave the ranks unwatched. */
static int watch_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void set_up(struct keeper *keeper, const struct site *site, struct wire_reader arguments,
                   container_start_f *start_container)
{
    keeper->request = keeper_request_get(&arguments);
    struct keeper_limits limits = keeper_limits_get(&arguments);
    struct keeper_hub hub = keeper_hub_get(&arguments);
    if (keeper->request.will_detach)
        keeper->last_samples =
            last_samples_plan((double)limits.job_ms / 1e3, watch_request_get(&arguments).probe);
    keeper->signals = watch_signals();
    keeper->now = 1e-3;
    keeper->clients.listeners[0] = LISTENER_FD;
    keeper->clients.listeners[1] = -1;
    keeper->clients.silence_seconds = limits.controller_silence_seconds;
    keeper->clients.is_relayed = limits.is_relayed;
    keeper->referee = (struct referee){keeper->request.rank_count, (double)limits.job_ms / 1e3,
                                       .blamed = NO_HOST};
    buffer_printf(&keeper->record, "%s\n", keeper->request.heading);
    keeper->folder_listener = scribe_start(&keeper->scribe, site, &keeper->request);
    channel_send(&keeper->scribe, SCRIBE_RECORD, 0, keeper->record.data, keeper->record.size);

    struct error error;
    if (runner_start(&keeper->runner, site, keeper->request.container, start_container,
                     limits.peer_silence_seconds, &error) == 0)
        keeper->peers = peers_create(&keeper->request, &hub, limits.peer_silence_seconds, &error);
    if (!keeper->peers) {
        AUTO_FREE char *line = xformat("nccl-agent: %s\n", error.text);
        on_launcher_output(keeper, line, strlen(line));
        end_job(keeper, KEPT_DAEMON_FAILED, keeper->request.place);
    } else if (is_hub(keeper)) {
        tell_ports(keeper, hub.port);
    }
    /* For a connection to each host. */
    open_files_raise_limit();
}

static void wait_for_events(struct keeper *keeper, struct polls *polls)
{
    static double last_time;
    clients_watch(&keeper->clients, polls);
    if (keeper->peers)
        peers_watch(keeper->peers, polls);
    runner_watch(&keeper->runner, polls);
    channel_watch(&keeper->scribe, polls);
    polls_add(polls, keeper->signals, POLLIN);
    poll(polls->fds, polls->count, TURN_MS);
    double time = clock_seconds();
    keeper->now += last_time > 0 ? clock_counted_turn(time - last_time) : 0;
    last_time = time;
}

static void follow_referee(struct keeper *keeper)
{
    enum kept_ending ending = referee_decide(&keeper->referee, keeper->now);
    if (keeper->is_stopping)
        end_job(keeper, ending, keeper->referee.blamed);
    else
        end_with_notice(keeper, ending, keeper->referee.blamed);
}

static void take_events(struct keeper *keeper, const struct polls *polls)
{
    struct signalfd_siginfo signal;
    if (read(keeper->signals, &signal, sizeof(signal)) > 0)
        end_job(keeper, KEPT_HOST_LOST, keeper->request.place);
    if (keeper->peers)
        peers_advance(keeper->peers, polls, keeper->now,
                      &(struct peer_events){on_peer_heard, on_peer_gone, keeper});
    end_with_notice(keeper, clients_advance(&keeper->clients, polls, keeper->now, on_order, keeper),
                    keeper->request.place);
    if (channel_read(&keeper->scribe, polls))
        keeper->clients.listeners[1] = keeper->folder_listener;
    size_t most_unwritten = keeper->is_draining ? 2 * MAX_UNWRITTEN : MAX_UNWRITTEN;
    bool has_room = clients_have_room(&keeper->clients, keeper->now, keeper->is_draining) &&
                    channel_backlog(&keeper->scribe) < most_unwritten;
    runner_advance(&keeper->runner, polls, keeper->now, has_room,
                   &(struct runner_events){on_launcher_output, on_reports, on_launcher_ended,
                                           on_runner_broke, keeper});
    if (is_hub(keeper))
        follow_referee(keeper);
    if (keeper->due_ending && keeper->now > keeper->due_time)
        end_job(keeper, keeper->due_ending, keeper->due_blamed);
    if (keeper->is_to_detach && !keeper->ending && peers_have_joined(keeper->peers))
        clients_tell(&keeper->clients, NEWS_LAST, NULL, 0);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

/* The hub leaves last, so that its end is the job's. Returns true when all is said and written. */
static bool wind_up(struct keeper *keeper)
{
    if (!keeper->ending || !runner_is_gone(&keeper->runner))
        return false;
    if (keeper->peers && keeper->has_hub_ended)
        peers_leave(keeper->peers);
    if (keeper->peers && !peers_are_gone(keeper->peers))
        return false;
    if (keeper->end_time == 0) {
        keeper->end_time = keeper->now;
        channel_send(&keeper->scribe, SCRIBE_FINISH, 0, NULL, 0);
    }
    if (keeper->scribe.is_open && keeper->now - keeper->end_time < SCRIBE_SECONDS)
        return false;
    if (!keeper->is_over) {
        keeper->is_over = true;
        channel_close(&keeper->scribe);
        record_event(keeper, "gone", "%s", "");
        clients_tell(&keeper->clients, NEWS_LAST, NULL, 0);
    }
    return !clients_are_owed(&keeper->clients);
}

static _Noreturn void keep(const struct site *site, struct wire_reader arguments,
                           container_start_f *start_container, int listener)
{
    static struct keeper keeper;
    descriptors_keep((int[]){-1, -1, -1, listener}, LISTENER_FD + 1);
    prctl(PR_SET_NAME, "nccl-keeper");
    set_up(&keeper, site, arguments, start_container);
    while (!wind_up(&keeper)) {
        AUTO(polls) polls = {0};
        wait_for_events(&keeper, &polls);
        take_events(&keeper, &polls);
        last_samples_advance(&keeper.last_samples, site, keeper.request.id, keeper.now);
    }
    _exit(0);
}

int keeper_spawn(const struct site *site, struct wire_reader arguments,
                 container_start_f *start_container, struct error *error)
{
    struct wire_reader start = arguments;
    int listener = place_listen(site, wire_get_text(&start), error);
    if (listener < 0)
        return -1;
    /* While this process is no subreaper, an orphan of its child's goes to init. */
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t parent = fork();
    if (parent == 0) {
        setsid();
        pid_t pid = fork();
        if (pid == 0)
            keep(site, arguments, start_container, listener);
        _exit(pid < 0);
    }
    int status = 1;
    if (parent > 0)
        waitpid(parent, &status, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    close(listener);
    return status ? error_set(error, "cannot start a process") : 0;
}
