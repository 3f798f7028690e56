#include "child_pipes.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory_file.h"

enum {
    READ_SIZE = 64 << 10,
    TURN_READ_LIMIT = 4, /* so that one host cannot starve the others */
};

static void on_exit_of_child(void *context, int status)
{
    struct carrier *carrier = context;
    carrier->has_exited = true;
    carrier->status = status;
    carrier->ready(carrier->context);
}

/* Returns -1 with errno. */
static int open_ends(struct carrier *carrier, int *child_fds)
{
    for (int i = INPUT; i <= DIAGNOSTICS; i++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
            return -1;
        carrier->ends[i] =
            watch_create(carrier->stream->client->loop, ends[0], carrier->ready, carrier->context);
        watch_set(carrier->ends[i], i == DIAGNOSTICS, false);
        child_fds[i] = ends[1];
    }
    return 0;
}

static void close_end(struct carrier *carrier, int index)
{
    watch_destroy(carrier->ends[index]);
    carrier->ends[index] = NULL;
}

int carrier_start(struct carrier *carrier, const struct string_list *arguments,
                  const struct string_list *variables, struct error *error)
{
    struct child_options options = {.arguments = arguments,
                                    .variables = variables,
                                    .stdio = {-1, -1, -1},
                                    .exited = on_exit_of_child,
                                    .context = carrier};
    if (open_ends(carrier, options.stdio) < 0)
        error_format_errno(error, "cannot start %s", arguments->items[0]);
    else
        carrier->child = child_start(carrier->stream->client->children, &options, error);
    for (int i = INPUT; i <= DIAGNOSTICS; i++)
        descriptor_close(&options.stdio[i]);
    return carrier->child ? 0 : -1;
}

bool carrier_read(struct carrier *carrier, int index)
{
    char data[READ_SIZE];
    for (int i = 0; carrier->ends[index] && (i < TURN_READ_LIMIT || carrier->has_exited); i++) {
        ssize_t got = read(watch_fd(carrier->ends[index]), data, sizeof(data));
        if (got < 0 && errno == EAGAIN)
            break;
        if (got <= 0)
            close_end(carrier, index);
        if (!carrier->take(carrier->context, index, data, got > 0 ? (size_t)got : 0))
            return false;
    }
    return true;
}

void carrier_write(struct carrier *carrier)
{
    struct ssh_stream *stream = carrier->stream;
    if (!carrier->ends[INPUT] || ssh_stream_backlog(stream) == 0)
        return;
    ssize_t sent = send(watch_fd(carrier->ends[INPUT]), stream_pending(stream),
                        ssh_stream_backlog(stream), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        close_end(carrier, INPUT);
    if (sent <= 0 || stream_sent(stream, (size_t)sent))
        carrier_notice_backlog(carrier);
}

void carrier_notice_backlog(struct carrier *carrier)
{
    if (carrier->ends[INPUT])
        watch_set(carrier->ends[INPUT], false, ssh_stream_backlog(carrier->stream) > 0);
}

void carrier_release(struct carrier *carrier, double patience_seconds)
{
    if (patience_seconds > 0)
        child_destroy_after(carrier->child, patience_seconds);
    else
        child_destroy(carrier->child);
    for (int i = INPUT; i <= DIAGNOSTICS; i++)
        close_end(carrier, i);
}
