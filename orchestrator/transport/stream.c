#include "stream.h"

#include <string.h>

enum {
    START_LIMIT = 64,
    IDLE_BACKLOG_CAPACITY = 16 << 10, /* an emptied backlog keeps no more memory than this */
};

void transport_init(struct transport *transport, const struct transport_ops *ops,
                    const struct transport_options *options)
{
    *transport = (struct transport){.ops = ops,
                                    .loop = options->loop,
                                    .timeout_seconds = options->timeout_seconds,
                                    .log = options->log,
                                    .children = children_create(options->loop),
                                    .starts.limit = START_LIMIT};
}

struct children *transport_children(const struct transport *transport)
{
    return transport->children;
}

void transport_destroy(struct transport *transport)
{
    if (!transport)
        return;
    transport->ops->destroy(transport);
    children_destroy(transport->children);
    free(transport);
}

static void on_wake(void *context)
{
    struct stream *stream = context;
    stream->transport->ops->advance(stream);
}

static void on_deadline(void *context)
{
    struct stream *stream = context;
    stream->transport->ops->time_out(stream);
}

struct stream *stream_open(struct transport *transport, const struct stream_target *target,
                           const char *command, const struct stream_events *events, void *context)
{
    if (command && transport->stream_count++ == 0)
        transport->hold = alarm_create_hold(transport->loop);
    struct stream *stream = xcalloc(1, transport->ops->stream_size);
    stream->transport = transport;
    stream->target = *target;
    stream->target.name = xstrdup(target->name ? target->name : target->address);
    stream->target.address = xstrdup(target->address);
    stream->target.user = xstrdup_optional(target->user);
    stream->target.identity = xstrdup_optional(target->identity);
    stream->target.jump = xstrdup_optional(target->jump);
    stream->command = xstrdup_optional(command);
    stream->events = events;
    stream->context = context;
    stream->deadline = alarm_create(transport->loop, on_deadline, stream);
    stream->wake = alarm_create(transport->loop, on_wake, stream);
    stream->waiter.alarm = stream->start.waiter.alarm = stream->wake;
    transport->ops->open(stream);
    alarm_set(stream->wake, 0);
    return stream;
}

void stream_redirect(struct stream *stream, const struct stream_events *events)
{
    stream->events = events;
}

void stream_close(struct stream *stream)
{
    if (!stream || stream->is_gone)
        return;
    struct transport *transport = stream->transport;
    if (stream->command && --transport->stream_count == 0)
        alarm_destroy(TAKE(transport->hold));
    transport->ops->close(stream);
    waiter_leave(&stream->waiter);
    semaphore_release(&stream->start);
    buffer_release(&stream->backlog);
    free(stream->command);
    free((char *)stream->target.name);
    free((char *)stream->target.address);
    free((char *)stream->target.user);
    free((char *)stream->target.identity);
    free((char *)stream->target.jump);
    alarm_destroy(stream->deadline);
    alarm_destroy_with(stream->wake, stream);
    memset(stream, 0, transport->ops->stream_size);
    stream->is_gone = true;
}

void stream_end(struct stream *stream, enum stream_ending ending, const char *fix,
                const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *cause = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *own_fix = xstrdup(fix);
    const struct stream_events *events = stream->events;
    void *context = stream->context;
    stream_close(stream);
    events->ended(context, ending, cause, own_fix);
}

void stream_end_with_command(struct stream *stream)
{
    stream_end(stream, STREAM_ENDED, "", "the command ended");
}

void stream_log(const struct stream *stream, const char *format, ...)
{
    if (!stream->transport->log)
        return;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvformat(format, args);
    va_end(args);
    stream->transport->log(stream->target.name, message);
}

void stream_await(struct stream *stream, const char *awaited)
{
    double usual = stream->transport->timeout_seconds;
    double retry = stream->target.retry_timeout_seconds;
    stream->awaited = awaited;
    alarm_set(stream->deadline, retry > 0 && retry < usual ? retry : usual);
}

bool stream_opened(struct stream *stream, const struct stream_login *login)
{
    stream->is_open = true;
    alarm_clear(stream->deadline);
    semaphore_release(&stream->start);
    if (stream->events->opened)
        stream->events->opened(stream->context, login);
    return !stream->is_gone;
}

bool stream_received(struct stream *stream, bool is_diagnostics, const char *data, size_t size)
{
    void (*deliver)(void *, const char *, size_t) =
        is_diagnostics ? stream->events->diagnostics : stream->events->output;
    if (deliver)
        deliver(stream->context, data, size);
    return !stream->is_gone;
}

bool stream_sent(struct stream *stream, size_t size)
{
    stream->backlog_sent += size;
    /* Moving the rest only once it is the smaller part keeps the cost linear. */
    if (stream->backlog_sent >= stream_backlog(stream)) {
        buffer_consume(&stream->backlog, stream->backlog_sent);
        stream->backlog_sent = 0;
    }
    if (stream->backlog.size)
        return true;
    if (stream->events->drained)
        stream->events->drained(stream->context);
    if (stream->backlog.size == 0 && stream->backlog.capacity > IDLE_BACKLOG_CAPACITY)
        buffer_release(&stream->backlog);
    return !stream->is_gone;
}

const char *stream_pending(const struct stream *stream)
{
    return buffer_text(&stream->backlog) + stream->backlog_sent;
}

void stream_write(struct stream *stream, const void *data, size_t size)
{
    if (stream->is_gone || size == 0)
        return;
    bool was_idle = stream->is_open && stream_backlog(stream) == 0;
    buffer_append(&stream->backlog, data, size);
    if (was_idle)
        stream->transport->ops->write(stream);
}

size_t stream_backlog(const struct stream *stream)
{
    return stream->backlog.size - stream->backlog_sent;
}
