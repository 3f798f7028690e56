/* The task that carries a controller's orders to a keeper, and the keeper's news back. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/processes.h"
#include "channel.h"
#include "common/clock.h"
#include "common/keeper.h"
#include "common/text.h"
#include "place.h"

enum {
    SILENT_SECONDS = 3,
    POLL_MS = 1000,
    CLOSING_MICROSECONDS = 500000,
    MAX_TABLE = 64 << 20,
};

static bool row_shows_trouble(const char *row, const char *local_port, const char *remote_port)
{
    enum {
        LOCAL = 1,
        REMOTE,
        STATE,
        RETRANSMITS = 6,
        UNANSWERED_PROBES = 8
    };
    AUTO(string_list) fields = {0};
    text_split(row, " ", &fields);
    if (fields.count <= UNANSWERED_PROBES || !text_ends_with(fields.items[LOCAL], local_port) ||
        !text_ends_with(fields.items[REMOTE], remote_port))
        return false;
    /* FIN_WAIT: sshd has hung up on a client that did not answer, and that has not closed. */
    return strcmp(fields.items[STATE], "04") == 0 || strcmp(fields.items[STATE], "05") == 0 ||
           strtoul(fields.items[RETRANSMITS], NULL, 16) > 0 ||
           strtoul(fields.items[UNANSWERED_PROBES], NULL, 10) > 1;
}

/* The machine of a controller that was only suspended, and is then killed, answers throughout. */
static bool is_path_down(void)
{
    static const char *const tables[] = {"/proc/net/tcp", "/proc/net/tcp6"};
    const char *connection = getenv("SSH_CONNECTION");
    AUTO(string_list) words = {0};
    text_split(connection ? connection : "", " ", &words);
    if (words.count != 4)
        return false;
    AUTO_FREE char *remote = xformat(":%04lX", strtoul(words.items[1], NULL, 10));
    AUTO_FREE char *local = xformat(":%04lX", strtoul(words.items[3], NULL, 10));
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        AUTO_FREE char *table = file_start(tables[i], MAX_TABLE);
        for (char *rest = table, *row; (row = strsep(&rest, "\n"));)
            if (strstr(row, remote) && row_shows_trouble(row, local, remote))
                return true;
    }
    return false;
}

/* On a connection of its own, since the controller's may be in the middle of a frame. */
static bool tell_if_path_is_down(const struct site *site, const char *id)
{
    int keeper = is_path_down() ? place_connect(site, id) : -1;
    if (keeper < 0)
        return false;
    frame_write(keeper, ORDER_PATH_DOWN, 0, NULL, 0);
    close(keeper);
    return true;
}

/* One direction. It reads only when it holds nothing, so each side sets the other's pace. */
struct flow {
    int from;
    int to;
    size_t start;
    size_t end;
    char data[65536];
};

static struct pollfd flow_awaits(const struct flow *flow)
{
    return flow->start < flow->end ? (struct pollfd){flow->to, POLLOUT, 0}
                                   : (struct pollfd){flow->from, POLLIN, 0};
}

/* Returns false at the end. */
static bool flow_move(struct flow *flow)
{
    bool writes = flow->start < flow->end;
    ssize_t moved = writes ? write(flow->to, flow->data + flow->start, flow->end - flow->start)
                           : read(flow->from, flow->data, sizeof(flow->data));
    if (moved <= 0)
        return moved < 0 && errno == EAGAIN;
    flow->start = writes ? flow->start + (size_t)moved : 0;
    flow->end = writes ? flow->end : (size_t)moved;
    return true;
}

int task_link_keeper(struct task_call *call, struct error *error)
{
    const char *id = wire_get_text(&call->arguments);
    int keeper = place_connect(call->site, id);
    if (keeper < 0)
        return error_set(error, "job %s is not running here", id);
    static struct flow orders = {STDIN_FILENO};
    static struct flow news = {.to = STDOUT_FILENO};
    orders.to = news.from = keeper;
    fcntl(keeper, F_SETFL, O_NONBLOCK);
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    signal(SIGPIPE, SIG_IGN);
    finish_despite_stop();

    double next_probe = clock_seconds() + SILENT_SECONDS;
    bool is_silent = false;
    for (;;) {
        struct pollfd fds[] = {flow_awaits(&orders), flow_awaits(&news), {keeper, 0, 0}};
        poll(fds, COUNT_OF(fds), POLL_MS);
        /* A keeper closes only when its news is seen or no longer wanted. */
        if (fds[2].revents)
            return 0;
        if ((fds[0].revents && !flow_move(&orders)) || (fds[1].revents && !flow_move(&news)))
            break;
        if (fds[0].revents) {
            is_silent = false;
            next_probe = clock_seconds() + SILENT_SECONDS;
        } else if (clock_seconds() >= next_probe) {
            is_silent = true;
            next_probe = tell_if_path_is_down(call->site, id) ? INFINITY : clock_seconds() + 1;
        }
    }
    if (is_silent) {
        usleep(CLOSING_MICROSECONDS);
        tell_if_path_is_down(call->site, id);
    }
    return 0;
}
