/*
 * Commands on many hosts at once, each as a byte stream on one event loop. transport/ssh.h and
 * transport/slurm.h each make such a transport.
 *
 * No call blocks the loop, and events are delivered only from the loop, never from inside a call.
 * Any function here may be called from an event.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

struct uv_loop_s;
struct transport;
struct stream;

struct transport_options {
    struct uv_loop_s *loop;
    double timeout_seconds; /* for each step of opening a stream, not counting time in the queue */
    void (*log)(const char *subject, const char *message); /* for -v; may be NULL */
};

/* A transport without logins reads only the first two. */
struct stream_target {
    const char *name; /* for messages */
    const char *address;
    const char *user;     /* NULL: ssh's own rule */
    int port;             /* 0: ssh's own rule */
    const char *identity; /* or NULL */
    const char *jump;     /* or NULL */
    bool has_cluster_key; /* offer it first; else last, since a refused key counts against us */
    /*
     * Above 0 where an earlier stream to the host has broken or fallen silent. It then replaces a
     * longer timeout, and a jump host that is silent too gets a new connection.
     */
    double retry_timeout_seconds;
};

/* How the login went. It is zeroed where the transport has no logins. */
struct stream_login {
    const char *host_key; /* "TYPE BASE64"; NULL where only a certificate vouched */
    /*
     * What the login took that a permanent key would get around, such as "a certificate". NULL
     * after a plain key or the password alone. The text is static.
     */
    const char *safeguard;
    bool cluster_key_was_refused; /* although the target was said to have it */
    bool is_behind_jump_host;
    bool is_relayed; /* by that or a ProxyCommand, so the host's TCP peer is not this machine */
};

enum stream_ending {
    STREAM_ENDED,       /* the command closed its output */
    STREAM_UNREACHABLE, /* no route, refused, timed out, unknown name, no common algorithm */
    STREAM_AUTH_FAILED,
    STREAM_HOST_KEY_REFUSED,
    STREAM_LOST, /* the connection broke after it had opened */
};

struct stream_events {
    /* The command was started. */
    void (*opened)(void *context, const struct stream_login *login);
    void (*output)(void *context, const char *data, size_t size);
    void (*diagnostics)(void *context, const char *data, size_t size);
    /* The backlog has fallen to zero. */
    void (*drained)(void *context);
    /*
     * The last event; the stream is gone once it returns. `cause` and `fix` are one line each,
     * without the host's name where it can be left out, so that equal failures fold.
     */
    void (*ended)(void *context, enum stream_ending ending, const char *cause, const char *fix);
};

/* The group that its child processes belong to, which others may join. */
struct children *transport_children(const struct transport *transport);

/* Every stream must be gone. Run the loop afterwards, so that handles close. Takes NULL. */
void transport_destroy(struct transport *transport);

/* Queues the start of `command`, a line of shell. Copies `target`; `events` must outlive it. */
NEVER_NULL struct stream *stream_open(struct transport *transport,
                                      const struct stream_target *target, const char *command,
                                      const struct stream_events *events, void *context);

/* Sends all later events to other functions, with the same context. */
void stream_redirect(struct stream *stream, const struct stream_events *events);

/* Queues bytes for the command's input, once it has opened. The caller bounds the backlog. */
void stream_write(struct stream *stream, const void *data, size_t size);
size_t stream_backlog(const struct stream *stream);

/* Drops the connection at once, in any state. No event follows. Takes NULL. */
void stream_close(struct stream *stream);
