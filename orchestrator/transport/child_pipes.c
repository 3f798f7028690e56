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
    struct child_pipes *pipes = context;
    pipes->has_exited = true;
    pipes->status = status;
    pipes->ready(pipes->context);
}

/* Returns -1 with errno. */
static int open_ends(struct child_pipes *pipes, int *child_fds)
{
    for (int i = INPUT; i <= DIAGNOSTICS; i++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
            return -1;
        pipes->ends[i] =
            watch_create(pipes->stream->transport->loop, ends[0], pipes->ready, pipes->context);
        watch_set(pipes->ends[i], i == DIAGNOSTICS, false);
        child_fds[i] = ends[1];
    }
    return 0;
}

static void close_end(struct child_pipes *pipes, int index)
{
    watch_destroy(TAKE(pipes->ends[index]));
}

int child_pipes_start(struct child_pipes *pipes, const struct string_list *arguments,
                      const struct string_list *variables, struct error *error)
{
    struct child_options options = {.arguments = arguments,
                                    .variables = variables,
                                    .stdio = {-1, -1, -1},
                                    .exited = on_exit_of_child,
                                    .context = pipes};
    if (open_ends(pipes, options.stdio) < 0)
        error_format_errno(error, "cannot start %s", arguments->items[0]);
    else
        pipes->child = child_start(pipes->stream->transport->children, &options, error);
    for (int i = INPUT; i <= DIAGNOSTICS; i++)
        descriptor_close(&options.stdio[i]);
    return pipes->child ? 0 : -1;
}

bool child_pipes_read(struct child_pipes *pipes, int index)
{
    char data[READ_SIZE];
    for (int i = 0; pipes->ends[index] && (i < TURN_READ_LIMIT || pipes->has_exited); i++) {
        ssize_t got = read(watch_fd(pipes->ends[index]), data, sizeof(data));
        if (got < 0 && errno == EAGAIN)
            break;
        if (got <= 0)
            close_end(pipes, index);
        if (!pipes->take(pipes->context, index, data, got > 0 ? (size_t)got : 0))
            return false;
    }
    return true;
}

void child_pipes_write(struct child_pipes *pipes)
{
    struct stream *stream = pipes->stream;
    if (!pipes->ends[INPUT] || stream_backlog(stream) == 0)
        return;
    ssize_t sent = send(watch_fd(pipes->ends[INPUT]), stream_pending(stream),
                        stream_backlog(stream), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        close_end(pipes, INPUT);
    if (sent <= 0 || stream_sent(stream, (size_t)sent))
        child_pipes_notice_backlog(pipes);
}

void child_pipes_notice_backlog(struct child_pipes *pipes)
{
    if (pipes->ends[INPUT])
        watch_set(pipes->ends[INPUT], false, stream_backlog(pipes->stream) > 0);
}

void child_pipes_release(struct child_pipes *pipes, double timeout_seconds)
{
    if (timeout_seconds > 0)
        child_destroy_after(pipes->child, timeout_seconds);
    else
        child_destroy(pipes->child);
    for (int i = INPUT; i <= DIAGNOSTICS; i++)
        close_end(pipes, i);
}
