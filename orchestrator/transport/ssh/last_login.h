/*
 * How each host let us in last time. sshd 9.8 and later penalise every connection that ends
 * without a login, so the next command must not search again.
 */
#pragma once

#include <stdbool.h>

struct ssh_stream;

struct last_login {
    char means[64];    /* the accepted key's fingerprint, or "" */
    bool needs_system; /* libssh2 had to hand over to the system's ssh */
};

struct last_logins;

/* With a NULL `path`, nothing is known or stored. */
struct last_logins *last_logins_load(const char *path, bool may_store);
void last_logins_destroy(struct last_logins *logins);

struct last_login last_login_of(const struct ssh_stream *stream);

/* Stores the stream's `login`, if that has changed. */
void last_login_store(const struct ssh_stream *stream);
