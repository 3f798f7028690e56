#include "bastion.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "../failure.h"
#include "../keys/field.h"
#include "base/memory_file.h"
#include "common/clock.h"
#include "common/text.h"
#include "passing.h"

enum {
    JUMP_DEPTH_LIMIT = 8,
    RETRY_SECONDS = 2,
    /* Our agents speak every second. */
    SILENT_SECONDS = 3,
    /* A new connection is silent too while its hosts are down, and a login may need a person. */
    UNUSED_SECONDS = 60,
};

/* From OpenSSH's PROTOCOL.mux. Speaking it here saves an `ssh -W` process for each host. */
enum {
    MUX_HELLO = 0x00000001,
    MUX_VERSION = 4,
    MUX_NEW_STDIO_FORWARD = 0x10000008
};
static const uint32_t mux_session_opened = 0x80000006;

struct bastion {
    char *jump;
    char *control_path;
    struct ssh_stream *stream; /* NULL while it is down */
    struct waitlist waiting;
    enum stream_ending ending;
    char *cause; /* of the last ending, or NULL */
    char *fix;
    double end_time;
    double trusted_until;
    size_t holder_count; /* the streams behind it, and the table until it is replaced */
};

static void on_opened(void *context, UNUSED const struct stream_login *login)
{
    struct bastion *bastion = context;
    bastion->trusted_until = clock_seconds() + UNUSED_SECONDS;
    waitlist_wake(&bastion->waiting);
}

static void on_ended(void *context, enum stream_ending ending, const char *cause, const char *fix)
{
    struct bastion *bastion = context;
    free(bastion->cause);
    free(bastion->fix);
    bastion->stream = NULL;
    bastion->ending = ending == STREAM_ENDED || ending == STREAM_LOST ? STREAM_UNREACHABLE : ending;
    bastion->cause = xstrdup(cause);
    bastion->fix = xstrdup(fix);
    bastion->end_time = clock_seconds();
    waitlist_wake(&bastion->waiting);
}

static int connect_bastion(struct bastion *bastion, struct ssh_stream *behind, struct error *error)
{
    static const struct stream_events events = {.opened = on_opened, .ended = on_ended};
    struct ssh_client *client = behind->client;
    if (!client->ssh_program)
        return error_set(error, "a jump host needs OpenSSH's ssh, which the controller lacks");
    if (behind->jump_depth == JUMP_DEPTH_LIMIT)
        return error_set(error, "the jump hosts lead in a circle");
    const char *folder = children_folder(client->base.children, error);
    if (!folder)
        return -1;
    AUTO(jump_hop) hop = {0};
    if (!jump_hop_parse(&hop, bastion->jump))
        return error_set(error, "the jump host \"%s\" is not [USER@]HOST[:PORT]", bastion->jump);
    struct stream_target target = {
        .address = hop.address,
        .user = hop.user,
        .port = hop.port,
        .identity = behind->base.target.identity,
        .jump = hop.earlier,
        .retry_timeout_seconds = behind->base.target.retry_timeout_seconds,
    };
    free(bastion->control_path);
    bastion->control_path = xformat("%s/%zu", folder, client->bastion_count++);
    bastion->stream =
        (struct ssh_stream *)stream_open(&client->base, &target, NULL, &events, bastion);
    bastion->stream->control_path = bastion->control_path;
    bastion->stream->jump_depth = behind->jump_depth + 1;
    return 0;
}

static void release_bastion(struct bastion *bastion)
{
    if (!bastion || --bastion->holder_count > 0)
        return;
    if (bastion->stream)
        stream_close(&bastion->stream->base);
    free(bastion->jump);
    free(bastion->control_path);
    free(bastion->cause);
    free(bastion->fix);
    free(bastion);
}

static bool is_retry(const struct ssh_stream *stream)
{
    return stream->base.target.retry_timeout_seconds > 0;
}

static bool is_silent(const struct bastion *bastion)
{
    return bastion->stream && bastion->stream->base.is_open &&
           clock_seconds() > bastion->trusted_until;
}

/* The table has a place for each jump host, which holds its latest connection. */
static struct bastion *hold_bastion(const struct ssh_stream *stream)
{
    const char *identity = stream->base.target.identity;
    AUTO_FREE char *name =
        xformat("%d %s %s", stream->jump_depth, stream->settings.jump, identity ? identity : "");
    struct bastion **latest = name_table_get(&stream->client->bastions, name);
    if (!latest) {
        latest = xcalloc(1, sizeof(*latest));
        name_table_put(&stream->client->bastions, name, latest);
    }
    if (!*latest || (is_retry(stream) && is_silent(*latest))) {
        release_bastion(*latest);
        *latest = xcalloc(1, sizeof(**latest));
        **latest = (struct bastion){.jump = xstrdup(stream->settings.jump), .holder_count = 1};
    }
    (*latest)->holder_count++;
    return *latest;
}

/* Hosts that are still on their way share a failure, and do not each repeat the login. */
static bool has_just_failed(const struct bastion *bastion, const struct ssh_stream *stream)
{
    bool may_soon_pass = is_retry(stream) && bastion->ending == STREAM_UNREACHABLE;
    double seconds = may_soon_pass ? RETRY_SECONDS : stream->client->base.timeout_seconds;
    return !bastion->stream && bastion->cause && clock_seconds() < bastion->end_time + seconds;
}

bool bastion_await(struct ssh_stream *stream)
{
    if (!stream->bastion)
        stream->bastion = hold_bastion(stream);
    struct bastion *bastion = stream->bastion;
    if (bastion->stream && bastion->stream->base.is_open)
        return true;
    struct error error;
    if (has_just_failed(bastion, stream))
        stream_end(&stream->base, bastion->ending, bastion->fix, "at the jump host %s, %s",
                   bastion->jump, bastion->cause);
    else if (!bastion->stream && connect_bastion(bastion, stream, &error) < 0)
        stream_end(&stream->base, STREAM_UNREACHABLE,
                   "check [ssh] jump, and ProxyJump in ~/.ssh/config", "%s", error.text);
    else
        waiter_join(&stream->base.waiter, &bastion->waiting);
    return false;
}

void bastion_note_heard(const struct ssh_stream *stream)
{
    for (; stream && stream->bastion; stream = stream->bastion->stream)
        stream->bastion->trusted_until = clock_seconds() + SILENT_SECONDS;
}

void bastion_leave(struct ssh_stream *stream)
{
    release_bastion(TAKE(stream->bastion));
}

const char *bastion_control_path(const struct bastion *bastion)
{
    return bastion->control_path;
}

/* All of it fits in a new socket's buffer, so nothing waits. Returns -1 with errno. */
static int request_forward(int control_fd, const struct settings *settings, int fd)
{
    AUTO(buffer) request = {0};
    AUTO(buffer) messages = {0};
    field_put_number(&request, MUX_HELLO);
    field_put_number(&request, MUX_VERSION);
    field_put_string(&messages, request.data, request.size);
    buffer_truncate(&request, 0);
    field_put_number(&request, MUX_NEW_STDIO_FORWARD);
    field_put_number(&request, 0); /* the request's id */
    field_put_text(&request, "");  /* reserved */
    field_put_text(&request, settings->host_name);
    field_put_number(&request, (uint32_t)settings->port);
    field_put_string(&messages, request.data, request.size);
    if (send(control_fd, messages.data, messages.size, MSG_NOSIGNAL) < 0)
        return -1;
    /* Once as the forward's input, and once as its output. */
    return descriptor_send(control_fd, fd, NULL, 0) < 0 ? -1
                                                        : descriptor_send(control_fd, fd, NULL, 0);
}

int bastion_open_tunnel(struct ssh_stream *stream)
{
    const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", stream->bastion->control_path);
    int ends[2] = {-1, -1};
    stream->tunnel_fd = socket(AF_UNIX, type, 0);
    if (stream->tunnel_fd < 0 || socketpair(AF_UNIX, type, 0, ends) < 0 ||
        connect(stream->tunnel_fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        request_forward(stream->tunnel_fd, &stream->settings, ends[1]) < 0) {
        descriptor_close(&ends[0]);
        stream_end(&stream->base, STREAM_UNREACHABLE, "check that the jump host is up",
                   "cannot open a tunnel through the jump host %s: %s", stream->settings.jump,
                   strerror(errno));
    }
    descriptor_close(&ends[1]);
    return ends[0];
}

bool bastion_tunnel_was_opened(const struct ssh_stream *stream)
{
    char data[1024];
    ssize_t got = recv(stream->tunnel_fd, data, sizeof(data), 0);
    struct field replies = field_view(data, got > 0 ? (size_t)got : 0);
    field_get_string(&replies); /* its hello */
    struct field reply = field_get_string(&replies);
    return field_get_number(&reply) == mux_session_opened;
}

static void release_place(void *value)
{
    AUTO_FREE struct bastion **latest = value;
    release_bastion(*latest);
}

void bastions_destroy(struct ssh_client *client)
{
    name_table_release(&client->bastions, release_place);
}

static bool parse_address(struct jump_hop *hop, const char *text)
{
    const char *rest;
    if (*text == '[' && strchr(text, ']')) {
        hop->address = xstrndup(text + 1, strcspn(text + 1, "]"));
        rest = strchr(text, ']') + 1;
    } else {
        bool is_ipv6 = strchr(text, ':') != strrchr(text, ':');
        rest = text + (is_ipv6 ? strlen(text) : strcspn(text, ":"));
        hop->address = xstrndup(text, (size_t)(rest - text));
    }
    uint64_t port = 0;
    if (*rest && (*rest != ':' || !text_to_number(rest + 1, UINT16_MAX, &port) || port == 0))
        return false;
    hop->port = (int)port;
    return *hop->address && *hop->address != '-';
}

bool jump_hop_parse(struct jump_hop *hop, const char *jump)
{
    *hop = (struct jump_hop){0};
    const char *comma = strrchr(jump, ',');
    if (comma) {
        hop->earlier = xstrndup(jump, (size_t)(comma - jump));
        jump = comma + 1;
    }
    jump += strspn(jump, " ");
    if (text_starts_with(jump, "ssh://"))
        jump += strlen("ssh://");
    const char *at = strrchr(jump, '@');
    if (at)
        hop->user = xstrndup(jump, (size_t)(at - jump));
    return at != jump && parse_address(hop, at ? at + 1 : jump);
}

void jump_hop_release(struct jump_hop *hop)
{
    free(hop->address);
    free(hop->user);
    free(hop->earlier);
    *hop = (struct jump_hop){0};
}
