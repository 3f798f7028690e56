/*
 * The state that this folder's files share.
 *
 * login.c takes a stream through settings/, route/ and the queues, and gives it to a backend:
 * libssh2/, or openssh/ for the system's ssh. Both check the host by trust/ and offer it keys/. A
 * backend reports through ../stream.h, or sends the stream back to login.c to try another way.
 */
#pragma once

#include "../stream.h"
#include "common/name_table.h"
#include "credentials.h"
#include "first_login.h"
#include "last_login.h"
#include "route/dial.h"
#include "settings/user_config.h"
#include "trust/trust.h"

struct ssh_client {
    struct transport base;
    struct ssh_options options;
    struct local_user local;
    char *ssh_program; /* or NULL */
    struct user_config *config;
    struct trust_store *trust_store;
    struct last_logins *last_logins;
    struct terminal *terminal;
    struct keyring *keyring;
    struct password_question password_question;
    struct key_search key_search;
    struct last_login previous;         /* its means let us in to the previous host */
    struct name_table key_agents;       /* by socket */
    struct name_table public_key_files; /* descriptors, by the key's text */
    struct name_table bastions;
    size_t bastion_count;
    struct name_table endpoints; /* a semaphore for each address and port */
    struct semaphore queries;
    struct semaphore lookups;
    size_t openssh_count;
};

enum stage {
    STAGE_SETTINGS,
    STAGE_AGENT,
    STAGE_ROUTE,
    STAGE_LOOKUP,
    STAGE_QUEUE,
    STAGE_DIAL,
    STAGE_GREETING,
    STAGE_BACKEND,
};

/* What carries a stream. Each function takes the stream's `backend_state`. */
struct backend {
    loop_callback_f advance;
    loop_callback_f notice_backlog; /* there is input again, after there was none */
    loop_callback_f time_out;       /* ends the stream */
    loop_callback_f destroy;
};

struct ssh_stream {
    struct stream base;
    struct ssh_client *client;

    /* Set where the stream is the connection to a jump host, which runs no command. */
    const char *control_path;
    int jump_depth;

    enum stage stage;
    struct permit preparation;
    struct permit endpoint;

    struct settings settings;
    struct trust trust;
    struct credentials credentials;
    struct last_login login; /* the last one, until this one succeeds */
    struct key_agent *key_agent;
    enum server_kind server;
    bool is_first_login;
    bool uses_openssh;
    bool ssh_is_precaution; /* libssh2 might do as well */
    int drop_count;

    struct bastion *bastion;
    struct lookup *lookup;
    struct addresses addresses;
    struct dial *dial;
    int tunnel_fd;
    struct watch *greeting;        /* a connection on which nothing has been read or sent */
    const struct backend *backend; /* NULL until one has started */
    void *backend_state;

    char *host_key;
};

/* How long an open connection may go unacknowledged; the caller notices silence much sooner. */
static inline double stream_ack_timeout_seconds(const struct ssh_stream *stream)
{
    return 60 + 4 * stream->client->base.timeout_seconds;
}

/*
 * Keeping under the open-file limit. Running into it would fail whatever came next, such as
 * reading a key or resolving a name, with a cause that misleads.
 */

/* How many names may be looked up at once, with room left for a connection to every host. */
size_t descriptors_lookup_limit(const struct ssh_client *client);

/* Fails if there is no room for one more of the system's ssh. */
int descriptors_check_openssh(const struct ssh_client *client, struct error *error);
