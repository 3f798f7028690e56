#include "session.h"

#include <stdlib.h>
#include <string.h>

#include "../failure.h"
#include "../login.h"
#include "../remarks.h"
#include "../route/bastion.h"
#include "authentication.h"
#include "common/text.h"

/* libssh2 makes one packet of up to 32,700 bytes of each write. */
enum {
    READ_SIZE = 64 << 10,
    TURN_PACKET_LIMIT = 8
};

enum phase {
    PHASE_HANDSHAKE,
    PHASE_LOGIN,
    PHASE_CHANNEL,
    PHASE_OPEN,
};

struct session {
    struct authentication authentication; /* first, as it shares the connection's context */
    struct ssh_stream *stream;
    struct connection connection;
    enum phase phase;
    LIBSSH2_CHANNEL *channel;
};

const char *session_obstacle(const struct ssh_stream *stream)
{
    const struct credentials *credentials = &stream->credentials;
    const char *identity = stream->base.target.identity;
    const char *obstacle = NULL;
    for (size_t i = 0; i < credentials->key_count; i++) {
        const struct credential *key = &credentials->keys[i];
        if (key->is_spent)
            continue;
        if (key->is_proven || credential_is_installed(stream, key) ||
            (key->file && identity && strcmp(key->file->path, identity) == 0))
            return authentication_obstacle(key);
        obstacle = obstacle ? obstacle : authentication_obstacle(key);
    }
    /* Any key may be the right one, and handing over later would be penalised. */
    return credentials->password ? NULL : obstacle;
}

static bool speaks_ssh(const struct session *session)
{
    const char *banner = libssh2_session_banner_get(session->connection.session);
    return banner && text_starts_with(banner, "SSH-");
}

static void fail_before_banner(struct session *session)
{
    struct ssh_stream *stream = session->stream;
    const char *greeting = buffer_text(&session->connection.greeting);
    if (session->connection.greeting.size && !is_busy_greeting(greeting) &&
        !text_starts_with(greeting, "SSH-")) {
        AUTO_FREE char *text = printable_copy(greeting, strcspn(greeting, "\n"));
        fail_not_ssh(stream, text);
    } else if (stream->tunnel_fd >= 0 && !bastion_tunnel_was_opened(stream)) {
        fail_behind_jump_host(stream);
    } else {
        login_dropped(stream);
    }
}

static void fail_negotiation(struct ssh_stream *stream)
{
    if (!login_hand_over(stream, "libssh2 has no algorithm in common with the host"))
        stream_end(&stream->base, STREAM_UNREACHABLE, "install OpenSSH's ssh on the controller",
                   "libssh2 %s has no algorithm in common with the host", libssh2_version(0));
}

static bool verify_host(struct session *session)
{
    struct ssh_stream *stream = session->stream;
    size_t size = 0;
    const char *blob = libssh2_session_hostkey(session->connection.session, &size, NULL);
    AUTO(public_key) key = {0};
    if (!blob || !public_key_from_blob(&key, blob, size)) {
        fail_negotiation(stream);
        return false;
    }
    /* The host may well have the known key too, of a type that libssh2 could not ask for. */
    bool is_other_type = trust_check(&stream->trust, &key) == TRUST_CHANGED &&
                         !trust_lists(&stream->trust, KNOWN_HOST_KEY, key.type);
    return !(is_other_type &&
             login_hand_over(stream, "the host is known by another type of key")) &&
           login_verify_host(stream, &key);
}

static int call_handshake(struct session *session)
{
    return libssh2_session_handshake(session->connection.session,
                                     watch_fd(session->connection.socket));
}

/* In each step, PROGRESS_FAILED means that the session is gone. */
static enum progress shake_hands(struct session *session)
{
    int result = call_handshake(session);
    if (result == LIBSSH2_ERROR_EAGAIN && !session->connection.is_broken)
        return PROGRESS_WAITING;
    if (result != LIBSSH2_ERROR_EAGAIN)
        session->phase = PHASE_LOGIN; /* there is no handshake left to unwind */
    if (speaks_ssh(session))
        first_login_note_server(session->stream, server_kind_of(libssh2_session_banner_get(
                                                     session->connection.session)));
    if (result == 0)
        return verify_host(session) ? PROGRESS_DONE : PROGRESS_FAILED;
    if (!speaks_ssh(session))
        fail_before_banner(session);
    else if (result == LIBSSH2_ERROR_EAGAIN)
        fail_hung_up(session->stream);
    else
        fail_negotiation(session->stream);
    return PROGRESS_FAILED;
}

static enum progress log_in(struct session *session)
{
    enum progress progress = authentication_advance(&session->authentication);
    if (progress == PROGRESS_DONE) {
        session->phase = PHASE_CHANNEL;
        semaphore_release(&session->stream->endpoint);
        stream_await(&session->stream->base, "the command to start");
    }
    return progress;
}

static enum progress start_command(struct session *session)
{
    struct ssh_stream *stream = session->stream;
    if (!session->channel)
        session->channel = libssh2_channel_open_session(session->connection.session);
    int result = session->channel
                     ? libssh2_channel_process_startup(session->channel, "exec", strlen("exec"),
                                                       stream->base.command,
                                                       (unsigned)strlen(stream->base.command))
                     : libssh2_session_last_errno(session->connection.session);
    if (result == 0) {
        session->phase = PHASE_OPEN;
        return login_finish(stream) ? PROGRESS_DONE : PROGRESS_FAILED;
    }
    if (session->connection.is_broken)
        fail_hung_up(stream);
    else if (result == LIBSSH2_ERROR_EAGAIN)
        return PROGRESS_WAITING;
    else
        fail_command_refused(stream);
    return PROGRESS_FAILED;
}

static void fail_channel(struct session *session)
{
    const struct connection *connection = &session->connection;
    char *detail = NULL;
    if (!connection->is_broken)
        libssh2_session_last_error(connection->session, &detail, NULL, 0);
    else if (connection->error_number)
        detail = strerror(connection->error_number);
    fail_lost(session->stream, detail ? detail : "the host closed it");
}

/* Returns false if the session is gone. */
static bool read_channel(struct session *session, int channel_stream)
{
    char data[READ_SIZE];
    for (;;) {
        ssize_t got = libssh2_channel_read_ex(session->channel, channel_stream, data, sizeof(data));
        if (got == 0 || got == LIBSSH2_ERROR_EAGAIN)
            return true;
        if (got < 0) {
            fail_channel(session);
            return false;
        }
        bastion_note_heard(session->stream);
        if (!stream_received(&session->stream->base, channel_stream != 0, data, (size_t)got))
            return false;
    }
}

/* PROGRESS_DONE: it stopped only to give other hosts a turn. */
static enum progress write_channel(struct session *session)
{
    struct ssh_stream *stream = session->stream;
    for (int packets = 0; stream_backlog(&stream->base) && !session->connection.unsent.size;
         packets++) {
        if (packets == TURN_PACKET_LIMIT)
            return PROGRESS_DONE;
        ssize_t sent = libssh2_channel_write_ex(session->channel, 0, stream_pending(&stream->base),
                                                stream_backlog(&stream->base));
        if (sent == 0 || sent == LIBSSH2_ERROR_EAGAIN)
            break;
        if (sent < 0) {
            fail_channel(session);
            return PROGRESS_FAILED;
        }
        if (!stream_sent(&stream->base, (size_t)sent))
            return PROGRESS_FAILED;
    }
    return PROGRESS_WAITING;
}

static void exchange_data(struct session *session)
{
    struct connection *connection = &session->connection;
    enum progress writing = PROGRESS_WAITING;
    size_t received;
    /* Any call may take in data for another, of which the socket then gives no sign. */
    do {
        received = connection->received;
        if (!read_channel(session, 0) || !read_channel(session, SSH_EXTENDED_DATA_STDERR))
            return;
        if (writing == PROGRESS_WAITING && !connection->is_broken)
            writing = write_channel(session);
        if (writing == PROGRESS_FAILED)
            return;
    } while (connection->received != received);

    if (libssh2_channel_eof(session->channel) == 1)
        stream_end_with_command(&session->stream->base);
    else if (connection->is_broken)
        fail_channel(session);
    else
        connection_end_turn(connection, writing == PROGRESS_DONE);
}

static void advance(void *context)
{
    struct session *session = context;
    connection_begin_turn(&session->connection);
    enum progress progress = PROGRESS_DONE;
    if (session->phase == PHASE_HANDSHAKE)
        progress = shake_hands(session);
    if (progress == PROGRESS_DONE && session->phase == PHASE_LOGIN)
        progress = log_in(session);
    if (progress == PROGRESS_DONE && session->phase == PHASE_CHANNEL)
        progress = start_command(session);
    if (progress == PROGRESS_DONE)
        exchange_data(session);
    else if (progress == PROGRESS_WAITING && authentication_is_paused(&session->authentication))
        watch_set(session->connection.socket, false, false);
    else if (progress == PROGRESS_WAITING)
        connection_end_turn(&session->connection, false);
}

static void notice_backlog(void *context)
{
    struct session *session = context;
    connection_end_turn(&session->connection, true);
}

static void time_out(void *context)
{
    struct session *session = context;
    if (session->connection.greeting.size && !speaks_ssh(session))
        fail_before_banner(session);
    else
        fail_timed_out(session->stream);
}

static void destroy(void *context)
{
    struct session *session = context;
    connection_unwind(&session->connection);
    if (session->phase == PHASE_HANDSHAKE)
        call_handshake(session);
    connection_close(&session->connection);
    authentication_release(&session->authentication);
    free(session);
}

void session_start(struct ssh_stream *stream, int fd)
{
    static const struct backend backend = {advance, notice_backlog, time_out, destroy};
    struct session *session = xcalloc(1, sizeof(*session));
    session->stream = stream;
    session->authentication =
        (struct authentication){.stream = stream, .connection = &session->connection};
    stream->backend = &backend;
    stream->backend_state = session;
    connection_open(&session->connection, stream->client->base.loop, fd, advance, session);
    stream_await(&stream->base, "the SSH handshake");
    if (connection_choose_algorithms(&session->connection, &stream->settings, &stream->trust))
        advance(session);
    else
        fail_negotiation(stream);
}
