/*
 * Commands on many hosts at once, each as a byte stream on one event loop.
 *
 * No call blocks the loop, and events are delivered only from the loop, never from inside a call.
 * Any function here may be called from an event.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

struct uv_loop_s;
struct ssh_client;
struct ssh_stream;

struct ssh_client_options {
    const char *cluster_key;   /* a private key's path, or NULL */
    bool cluster_key_forwards; /* else it is not offered to jump hosts */
    const char *known_hosts;   /* trusted beside the user's files; new keys are added here */
    bool record_new_keys;      /* false: a new key is accepted for this command, and not stored */
    bool strict_host_keys;
    bool ignore_user_setup; /* for the lab: no ssh_config, agent, default keys or known_hosts */
    bool through_srun;    /* no ssh at all: each target is a node of the current Slurm allocation */
    const char *password; /* or NULL */
    bool asks_password;   /* on the terminal, when a host first wants it */
    char **typed_password; /* gets a copy of the answer; may be NULL */
    bool password_variable_is_unset;
    double timeout_seconds; /* for each step of a login, not counting time in the queue */
    void (*log)(const char *subject, const char *message); /* for -v; may be NULL */
    void (*notify)(const char *line);                      /* for the user to see; may be NULL */
    void (*before_prompt)(void); /* called before asking on the terminal; may be NULL */
};

struct ssh_target {
    const char *name; /* for messages */
    const char *address;
    const char *user;     /* NULL: ssh's own rule */
    int port;             /* 0: ssh's own rule */
    const char *identity; /* or NULL */
    const char *jump;     /* or NULL */
    bool has_cluster_key; /* offer it first; else last, since a refused key counts against us */
};

enum ssh_ending {
    SSH_ENDED,       /* the command closed its output */
    SSH_UNREACHABLE, /* no route, refused, timed out, unknown name, no common algorithm */
    SSH_AUTH_FAILED,
    SSH_HOST_KEY_REFUSED,
    SSH_LOST, /* the connection broke after the login */
};

struct ssh_stream_events {
    /* Logged in, and the command was started. */
    void (*opened)(void *context);
    void (*output)(void *context, const char *data, size_t size);
    void (*diagnostics)(void *context, const char *data, size_t size);
    /* The backlog has fallen to zero. */
    void (*drained)(void *context);
    /*
     * The last event; the stream is gone once it returns. `cause` and `fix` are one line each,
     * without the host's name where it can be left out, so that equal failures fold.
     */
    void (*ended)(void *context, enum ssh_ending ending, const char *cause, const char *fix);
};

/* Copies the options. */
struct ssh_client *ssh_client_create(struct uv_loop_s *loop,
                                     const struct ssh_client_options *options, struct error *error);

/* Every stream must be gone. Run the loop afterwards, so that handles close. */
void ssh_client_destroy(struct ssh_client *client);

/* Queues a login and `command`. Copies `target`; `events` must outlive the stream. */
struct ssh_stream *ssh_stream_open(struct ssh_client *client, const struct ssh_target *target,
                                   const char *command, const struct ssh_stream_events *events,
                                   void *context);

/* Queues bytes for the command's input, once it has opened. The caller bounds the backlog. */
void ssh_stream_write(struct ssh_stream *stream, const void *data, size_t size);
size_t ssh_stream_backlog(const struct ssh_stream *stream);

/* The verified host key as "TYPE BASE64", once opened; NULL where only a certificate vouched. */
const char *ssh_stream_host_key(const struct ssh_stream *stream);

/* Once opened: whether the host refused the cluster's key, which its target was said to have. */
bool ssh_stream_refused_cluster_key(const struct ssh_stream *stream);

/*
 * Once opened: what the login took that a permanent key would get around, such as "a certificate".
 * NULL after a plain key or the password alone. The text is static.
 */
const char *ssh_stream_safeguard(const struct ssh_stream *stream);
bool ssh_stream_is_behind_jump_host(const struct ssh_stream *stream);

/* Drops the connection at once, in any state. No event follows. */
void ssh_stream_close(struct ssh_stream *stream);

/* main calls this first: true if ssh started this program to fetch a password, now printed. */
bool ssh_answer_askpass(int argc, char **argv);
