/*
 * The state that the module's files share.
 *
 * login.c takes a stream through settings/, route/ and the queues, and gives it to a backend:
 * libssh2/, or openssh/ for the system's ssh. Both judge the host by trust/ and offer it keys/. A
 * backend reports through the functions below, or sends the stream back to login.c to try again
 * another way. With slurm/ as the backend there is no login. base/ knows nothing of SSH.
 */
#pragma once

#include "../command/allocation.h"
#include "common/name_table.h"
#include "credentials.h"
#include "password.h"
#include "route/dial.h"
#include "settings/user_config.h"
#include "trust/trust.h"

struct ssh_client {
    struct uv_loop_s *loop;
    struct ssh_client_options options;
    struct local_user local;
    char *ssh_program; /* or NULL */
    struct children *children;
    struct user_config *config;
    struct trust_store *trust_store;
    struct terminal *terminal;
    struct keyring *keyring;
    struct password_question password_question;
    const struct public_key *last_accepted_key;
    struct name_table key_agents; /* by socket */
    struct name_table bastions;
    size_t bastion_count;
    struct name_table endpoints; /* a semaphore for each address and port */
    struct allocation allocation;
    struct semaphore queries;
    struct semaphore lookups;
    struct semaphore handshakes;
    size_t openssh_count;
    size_t stream_count; /* the caller's */
    struct alarm *hold;  /* while there are any */
};

enum stage {
    STAGE_SETTINGS,
    STAGE_AGENT,
    STAGE_ROUTE,
    STAGE_LOOKUP,
    STAGE_QUEUE,
    STAGE_DIAL,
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
    struct ssh_client *client;
    struct ssh_target target;
    char *command;
    const struct ssh_stream_events *events;
    void *context;

    /* Set where the stream is the connection to a jump host, which runs no command. */
    const char *control_path;
    int jump_depth;

    enum stage stage;
    bool is_open;
    bool is_gone; /* only this and the struct's memory remain, until the next turn of the loop */
    struct alarm *wake;
    struct alarm *deadline;
    const char *awaited;
    struct waiter waiter;
    struct permit preparation;
    struct permit endpoint;
    struct permit handshake;

    struct settings settings;
    struct trust trust;
    struct credentials credentials;
    struct key_agent *key_agent;
    bool uses_openssh;
    int drop_count;

    struct bastion *bastion;
    struct lookup *lookup;
    struct addresses addresses;
    struct dial *dial;
    int tunnel_fd;
    const struct backend *backend; /* NULL until one has started */
    void *backend_state;

    char *host_key;
    struct buffer backlog;
    size_t backlog_sent;
};

/* Like ssh_stream_open, but the stream does not keep the loop running. */
NEVER_NULL struct ssh_stream *stream_create(struct ssh_client *client,
                                            const struct ssh_target *target, const char *command,
                                            const struct ssh_stream_events *events, void *context);

PRINTF_LIKE(2) void stream_log(const struct ssh_stream *stream, const char *format, ...);

/* Starts the deadline for a step, named so that it reads on from "waiting for". */
void stream_await(struct ssh_stream *stream, const char *awaited);

/* How long an open connection may go unacknowledged; the caller notices silence much sooner. */
double stream_ack_timeout_seconds(const struct ssh_stream *stream);

/* These deliver events. They return false if the stream, and so its backend, is then gone. */
bool stream_opened(struct ssh_stream *stream);
bool stream_received(struct ssh_stream *stream, bool is_diagnostics, const char *data, size_t size);
bool stream_sent(struct ssh_stream *stream, size_t size);

/* The unsent input, of ssh_stream_backlog bytes. */
const char *stream_pending(const struct ssh_stream *stream);

/* Destroys the backend and the stream, and delivers the last event. */
PRINTF_LIKE(4)
void stream_end(struct ssh_stream *stream, enum ssh_ending ending, const char *fix,
                const char *format, ...);
