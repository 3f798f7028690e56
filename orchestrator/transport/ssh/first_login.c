#include "first_login.h"

#include <stdlib.h>
#include <string.h>

#include "client.h"
#include "libssh2/connection.h"

enum server_kind server_kind_of(const char *greeting)
{
    const char *name = strstr(greeting, "OpenSSH_");
    if (!name)
        return SERVER_LENIENT;
    char *rest;
    long major = strtol(name + strlen("OpenSSH_"), &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return major > 9 || (major == 9 && minor >= 8) ? SERVER_PENALISES : SERVER_LENIENT;
}

void first_login_note_server(struct ssh_stream *stream, enum server_kind kind)
{
    stream->server = kind;
    if (kind == SERVER_LENIENT)
        key_search_leave(stream);
}

double first_login_timeout_seconds(const struct ssh_stream *stream)
{
    return stream->client->base.timeout_seconds / 4;
}

static void end_search(struct key_search *search)
{
    search->is_over = true;
    search->scout = NULL;
    alarm_destroy(TAKE(search->timeout));
    waitlist_wake(&search->waiting);
}

/* A host that is down must not hold up the others for the whole timeout. */
static void on_timeout(void *context)
{
    struct key_search *search = context;
    if (!search->scout || search->scout->server == SERVER_UNKNOWN)
        end_search(search);
}

bool key_search_admits(struct ssh_stream *stream)
{
    struct key_search *search = &stream->client->key_search;
    const struct credentials *credentials = &stream->credentials;
    if (search->is_over || !stream->is_first_login || stream->control_path ||
        credentials->password || credentials->key_count <= DEFAULT_ATTEMPT_LIMIT)
        return true;
    if (search->scout) {
        waiter_join(&stream->base.waiter, &search->waiting);
        return false;
    }
    search->scout = stream;
    if (!search->timeout) {
        search->timeout = alarm_create(stream->client->base.loop, on_timeout, search);
        alarm_set(search->timeout, first_login_timeout_seconds(stream));
    }
    return true;
}

void key_search_leave(struct ssh_stream *stream)
{
    struct key_search *search = &stream->client->key_search;
    if (search->scout != stream)
        return;
    if (stream->server != SERVER_UNKNOWN) {
        end_search(search);
    } else {
        search->scout = NULL; /* it never answered, so the next one takes over */
        waitlist_wake(&search->waiting);
    }
}

bool libssh2_would_log_in(const struct ssh_stream *stream, const struct proposal *proposal,
                          const char *means)
{
    const char *safeguard = stream->credentials.safeguard;
    /* A key that libssh2 cannot use is no reason: the next login sees that before it connects. */
    if (safeguard && (strcmp(safeguard, SAFEGUARD_SECOND_FACTOR) == 0 ||
                      strcmp(safeguard, SAFEGUARD_OTHER) == 0))
        return false;
    if (means && !credentials_have_key(&stream->credentials, means))
        return false;
    AUTO(public_key) host_key = {0};
    return stream->host_key && public_key_from_text(&host_key, stream->host_key) &&
           connection_would_agree(&stream->settings, proposal, host_key.type);
}
