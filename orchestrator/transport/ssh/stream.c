#include "client.h"

#include <stdlib.h>

#include "../command/srun.h"
#include "descriptors.h"
#include "failure.h"
#include "login.h"

/* An emptied backlog keeps no more memory than this. */
enum {
    IDLE_BACKLOG_CAPACITY = 16 << 10
};

static void on_wake(void *context)
{
    struct ssh_stream *stream = context;
    if (stream->backend)
        stream->backend->advance(stream->backend_state);
    else if (stream->client->options.through_srun)
        srun_start(stream);
    else
        login_advance(stream);
}

static void on_deadline(void *context)
{
    struct ssh_stream *stream = context;
    double timeout = stream->client->options.timeout_seconds;
    if (terminal_was_busy(stream->client->terminal, timeout))
        alarm_set(stream->deadline, timeout);
    else if (stream->backend)
        stream->backend->time_out(stream->backend_state);
    else
        fail_timed_out(stream);
}

struct ssh_stream *stream_create(struct ssh_client *client, const struct ssh_target *target,
                                 const char *command, const struct ssh_stream_events *events,
                                 void *context)
{
    struct ssh_stream *stream = xcalloc(1, sizeof(*stream));
    stream->client = client;
    stream->target = *target;
    stream->target.name = xstrdup(target->name ? target->name : target->address);
    stream->target.address = xstrdup(target->address);
    stream->target.user = xstrdup_optional(target->user);
    stream->target.identity = xstrdup_optional(target->identity);
    stream->target.jump = xstrdup_optional(target->jump);
    stream->command = xstrdup_optional(command);
    stream->events = events;
    stream->context = context;
    stream->tunnel_fd = -1;
    stream->deadline = alarm_create(client->loop, on_deadline, stream);
    stream->wake = alarm_create(client->loop, on_wake, stream);
    stream->waiter.alarm = stream->wake;
    stream->preparation.waiter.alarm = stream->wake;
    stream->endpoint.waiter.alarm = stream->wake;
    stream->handshake.waiter.alarm = stream->wake;
    alarm_set(stream->wake, 0);
    return stream;
}

struct ssh_stream *ssh_stream_open(struct ssh_client *client, const struct ssh_target *target,
                                   const char *command, const struct ssh_stream_events *events,
                                   void *context)
{
    if (client->stream_count++ == 0)
        client->hold = alarm_create_hold(client->loop);
    client->lookups.limit = descriptors_lookup_limit(client);
    return stream_create(client, target, command, events, context);
}

void ssh_stream_close(struct ssh_stream *stream)
{
    if (!stream || stream->is_gone)
        return;
    struct ssh_client *client = stream->client;
    if (!stream->control_path && --client->stream_count == 0) {
        alarm_destroy(client->hold);
        client->hold = NULL;
    }
    login_disconnect(stream);
    settings_release(&stream->settings);
    trust_release(&stream->trust);
    credentials_release(&stream->credentials);
    buffer_release(&stream->backlog);
    free(stream->command);
    free((char *)stream->target.name);
    free((char *)stream->target.address);
    free((char *)stream->target.user);
    free((char *)stream->target.identity);
    free((char *)stream->target.jump);
    alarm_destroy(stream->deadline);
    alarm_destroy_with(stream->wake, stream);
    *stream = (struct ssh_stream){.is_gone = true};
}

void stream_end(struct ssh_stream *stream, enum ssh_ending ending, const char *fix,
                const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *cause = xvformat(format, args);
    va_end(args);
    char *own_fix = xstrdup(fix);
    const struct ssh_stream_events *events = stream->events;
    void *context = stream->context;
    ssh_stream_close(stream);
    events->ended(context, ending, cause, own_fix);
    free(own_fix);
    free(cause);
}

void stream_log(const struct ssh_stream *stream, const char *format, ...)
{
    if (!stream->client->options.log)
        return;
    va_list args;
    va_start(args, format);
    char *message = xvformat(format, args);
    va_end(args);
    stream->client->options.log(stream->target.name, message);
    free(message);
}

void stream_await(struct ssh_stream *stream, const char *awaited)
{
    stream->awaited = awaited;
    alarm_set(stream->deadline, stream->client->options.timeout_seconds);
}

double stream_ack_timeout_seconds(const struct ssh_stream *stream)
{
    return 60 + 4 * stream->client->options.timeout_seconds;
}

bool stream_opened(struct ssh_stream *stream)
{
    /* Not earlier: a key whose fingerprint made the user stop must be new the next time too. */
    struct error error;
    if (stream->trust.store && trust_record(&stream->trust, &error) < 0)
        stream_log(stream, "%s", error.text);
    stream->is_open = true;
    alarm_clear(stream->deadline);
    semaphore_release(&stream->endpoint);
    semaphore_release(&stream->handshake);
    if (stream->events->opened)
        stream->events->opened(stream->context);
    return !stream->is_gone;
}

bool stream_received(struct ssh_stream *stream, bool is_diagnostics, const char *data, size_t size)
{
    void (*deliver)(void *, const char *, size_t) =
        is_diagnostics ? stream->events->diagnostics : stream->events->output;
    if (deliver)
        deliver(stream->context, data, size);
    return !stream->is_gone;
}

bool stream_sent(struct ssh_stream *stream, size_t size)
{
    stream->backlog_sent += size;
    /* Moving the rest only once it is the smaller part keeps the cost linear. */
    if (stream->backlog_sent >= ssh_stream_backlog(stream)) {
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

const char *stream_pending(const struct ssh_stream *stream)
{
    return buffer_text(&stream->backlog) + stream->backlog_sent;
}

void ssh_stream_write(struct ssh_stream *stream, const void *data, size_t size)
{
    if (stream->is_gone || size == 0)
        return;
    bool was_idle = stream->is_open && ssh_stream_backlog(stream) == 0;
    buffer_append(&stream->backlog, data, size);
    if (was_idle)
        stream->backend->notice_backlog(stream->backend_state);
}

size_t ssh_stream_backlog(const struct ssh_stream *stream)
{
    return stream->backlog.size - stream->backlog_sent;
}

const char *ssh_stream_host_key(const struct ssh_stream *stream)
{
    return stream->host_key;
}

bool ssh_stream_refused_cluster_key(const struct ssh_stream *stream)
{
    return stream->credentials.cluster_key_was_refused;
}

const char *ssh_stream_safeguard(const struct ssh_stream *stream)
{
    return stream->credentials.safeguard;
}

bool ssh_stream_is_behind_jump_host(const struct ssh_stream *stream)
{
    return stream->settings.jump;
}
