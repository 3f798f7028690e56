/*
 * A libssh2 session on a socket, with reads and writes of our own.
 *
 * Writes never block: what the socket does not take is kept here. libssh2 thus never holds a
 * half-sent packet, after which version 1.10 fails any other call. The end of the input is hidden
 * from it too, since it would report that ahead of data that it has already received.
 */
#pragma once

/* What replaces the deprecated calls is missing from 1.10. */
#define LIBSSH2_DISABLE_DEPRECATION
#include <libssh2.h>

#include "../first_login.h"
#include "../trust/trust.h"
#include "base/event_loop.h"
#include "pool.h"

struct connection {
    LIBSSH2_SESSION *session;
    struct pool memory; /* libssh2's; whatever a callback hands it must come from here */
    struct watch *socket;
    void *context; /* for the owner's callbacks; libssh2's own context is the connection */
    struct buffer unsent;
    struct buffer greeting; /* the first bytes received */
    size_t all_received;
    size_t received;    /* in this turn of the loop */
    bool is_dry;        /* nothing more is read in this turn */
    bool is_broken;     /* nothing more is read or sent at all */
    int error_number;   /* of a broken connection; 0 if the host closed it */
    bool was_dismissed; /* the host sent a disconnect message */
    bool is_unwinding;
};

int library_start(struct error *error);
void library_stop(void);

/* 1.11 added RSA with SHA-2, and certificates. */
bool library_is_recent(void);

/* Owns `fd`. `connection` must not move. */
void connection_open(struct connection *connection, struct uv_loop_s *loop, int fd,
                     loop_callback_f ready, void *context);

/* Returns false if the settings leave no algorithm of some kind. */
bool connection_choose_algorithms(struct connection *connection, const struct settings *settings,
                                  const struct trust *trust);

/* Whether a handshake would succeed with a host that is known by a key of that type. */
bool connection_would_agree(const struct settings *settings, const struct proposal *proposal,
                            const char *host_key_type);

/* Call these around each turn's use of the session. */
void connection_begin_turn(struct connection *connection);
void connection_end_turn(struct connection *connection, bool has_more_to_write);

/* Makes libssh2's next read fail, so that a call that is half done frees what it holds. */
void connection_unwind(struct connection *connection);
void connection_close(struct connection *connection);
