/*
 * How each host let us in last time. sshd 9.8 and later penalise every connection that ends
 * without a login, so the next command must not search again.
 */
#pragma once

#include <stdbool.h>

struct ssh_stream;

struct last_login {
    char means[64];    /* the accepted key's fingerprint, or "" */
    bool needs_system; /* libssh2 cannot log in there */
};

struct last_logins;

/* With a NULL `path`, nothing is known or stored. */
struct last_logins *last_logins_load(const char *path, bool may_store);
void last_logins_destroy(struct last_logins *logins);

/* The latest that was by a key. */
struct last_login last_logins_latest(const struct last_logins *logins);

struct last_login last_login_of(const struct ssh_stream *stream);

/* Whether logins are noted, and none is to this host. */
bool last_login_is_missing(const struct ssh_stream *stream);

/* Stores the stream's `login`, if that is new or has changed. */
void last_login_store(const struct ssh_stream *stream);
