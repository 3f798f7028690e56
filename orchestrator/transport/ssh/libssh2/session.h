/* The libssh2 backend: the handshake, the login and one channel, on a connected socket. */
#pragma once

#include "../client.h"

/* Why libssh2 is not worth trying for this login, or NULL. */
const char *session_obstacle(const struct ssh_stream *stream);

/* Owns `fd`, and becomes the stream's backend. */
void session_start(struct ssh_stream *stream, int fd);
