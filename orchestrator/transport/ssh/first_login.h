/*
 * The first login to a host, without a penalty.
 *
 * sshd 9.8 and later penalise each connection that ends without a login, and libssh2 finds out
 * what it lacks only once it has used one up. So we look at the host's greeting before we speak,
 * and give such an sshd's connection to the system's ssh, whose log tells whether libssh2 will do
 * from then on. A key that takes several connections to find is looked for on one host only.
 */
#pragma once

#include "base/event_loop.h"

struct ssh_stream;

/* sshd's MaxAuthTries, unless it is set. */
enum {
    DEFAULT_ATTEMPT_LIMIT = 6
};

enum server_kind {
    SERVER_UNKNOWN,
    SERVER_LENIENT,
    SERVER_PENALISES,
};

/* The algorithms that a host offers, as lists with commas. Each is NULL if it is not known. */
struct proposal {
    char *key_exchanges;
    char *host_keys;
    char *ciphers;
    char *macs;
};

struct key_search {
    struct ssh_stream *scout;
    struct waitlist waiting;
    struct alarm *timeout;
    bool is_over;
};

/* `greeting` holds the server's version, as in "SSH-2.0-OpenSSH_9.8". */
enum server_kind server_kind_of(const char *greeting);
void first_login_note_server(struct ssh_stream *stream, enum server_kind kind);

/* How long to wait for a greeting. Some servers wait for ours. */
double first_login_timeout_seconds(const struct ssh_stream *stream);

/* False if another host looks for the key first; the stream wakes when that has ended. */
bool key_search_admits(struct ssh_stream *stream);

/* The stream has logged in, or has ended. */
void key_search_leave(struct ssh_stream *stream);

/* After a login by the system's ssh, with the key of fingerprint `means` or NULL. */
bool libssh2_would_log_in(const struct ssh_stream *stream, const struct proposal *proposal,
                          const char *means);
