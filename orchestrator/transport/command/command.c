#include "command.h"

#include "../child_pipes.h"
#include "common/text.h"

enum {
    MAX_COMPLAINTS = 4096,
};

struct command_transport {
    struct transport base;
    const struct launcher *launcher;
    void *state;
};

struct command_stream {
    struct stream base;
    const struct command_transport *transport;
    struct child_pipes pipes;
    struct buffer complaints;
};

static bool take_output(void *context, int index, const char *data, size_t size)
{
    struct command_stream *stream = context;
    struct stream *base = &stream->base;
    if (size == 0)
        return true;
    if (index == DIAGNOSTICS)
        buffer_append_keeping_ends(&stream->complaints, data, size, MAX_COMPLAINTS, CUT_MARK);
    if (index == OUTPUT && !base->is_open && !stream_opened(base, &(struct stream_login){0}))
        return false;
    return !base->is_open || stream_received(base, index == DIAGNOSTICS, data, size);
}

static void give_up(struct command_stream *stream, const char *what, const char *when)
{
    const char *said = stream->complaints.size ? text_trim(stream->complaints.data) : "";
    stream_end(&stream->base, stream->base.is_open ? STREAM_LOST : STREAM_UNREACHABLE,
               stream->transport->launcher->host_fix, "%s%s%s%s", what, when, *said ? ": " : "",
               said);
}

static void on_ready(void *context)
{
    struct command_stream *stream = context;
    const struct launcher *launcher = stream->transport->launcher;
    if (!child_pipes_read(&stream->pipes, OUTPUT) || !child_pipes_read(&stream->pipes, DIAGNOSTICS))
        return;
    if (!stream->pipes.has_exited)
        child_pipes_write(&stream->pipes);
    else if (!stream->base.is_open)
        give_up(stream, launcher->not_started, "");
    else if (launcher->has_aborted(buffer_text(&stream->complaints)))
        give_up(stream, launcher->aborted, "");
    else
        stream_end_with_command(&stream->base);
}

static void open_stream(struct stream *base)
{
    struct command_stream *stream = (struct command_stream *)base;
    stream->transport = (struct command_transport *)base->transport;
    stream->pipes = (struct child_pipes){
        .stream = base, .ready = on_ready, .take = take_output, .context = stream};
}

static void start_child(struct stream *base)
{
    struct command_stream *stream = (struct command_stream *)base;
    const struct launcher *launcher = stream->transport->launcher;
    if (!launcher->is_ready(stream->transport->state, base) ||
        !semaphore_acquire(&base->transport->starts, &base->start))
        return;
    AUTO(string_list) arguments = {0};
    AUTO(string_list) variables = {0};
    launcher->add_arguments(stream->transport->state, base->target.address, &arguments, &variables);
    text_split("/bin/sh -c", " ", &arguments);
    /* The empty line says that the host was reached. */
    string_list_addf(&arguments, "%secho; %s", launcher->preamble, base->command);
    stream_await(base, "the command to start");
    struct error error;
    if (child_pipes_start(&stream->pipes, &arguments, &variables, &error) == 0)
        watch_set(stream->pipes.ends[OUTPUT], true, false);
    else
        stream_end(base, STREAM_UNREACHABLE, launcher->controller_fix, "%s", error.text);
}

static void notice_backlog(struct stream *base)
{
    child_pipes_notice_backlog(&((struct command_stream *)base)->pipes);
}

static void time_out(struct stream *base)
{
    struct command_stream *stream = (struct command_stream *)base;
    give_up(stream, stream->transport->launcher->not_started, " within [ssh] timeout");
}

static void close_stream(struct stream *base)
{
    struct command_stream *stream = (struct command_stream *)base;
    child_pipes_release(&stream->pipes,
                        base->is_open ? stream->transport->launcher->leaving_seconds : 0);
    buffer_release(&stream->complaints);
}

static void destroy(struct transport *base)
{
    struct command_transport *transport = (struct command_transport *)base;
    transport->launcher->destroy(transport->state);
}

struct transport *command_transport_create(const struct transport_options *options,
                                           const struct launcher *launcher, void *state)
{
    static const struct transport_ops ops = {
        .stream_size = sizeof(struct command_stream),
        .open = open_stream,
        .advance = start_child,
        .write = notice_backlog,
        .time_out = time_out,
        .close = close_stream,
        .destroy = destroy,
    };
    struct command_transport *transport = xcalloc(1, sizeof(*transport));
    transport_init(&transport->base, &ops, options);
    transport->launcher = launcher;
    transport->state = state;
    return &transport->base;
}
