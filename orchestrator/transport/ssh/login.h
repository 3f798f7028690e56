/* The steps from a target to a backend, and the ways back when a backend cannot finish. */
#pragma once

#include "client.h"

/* Goes as far as it can; the stream's wake alarm calls it again. */
void login_advance(struct ssh_stream *stream);

/* The command has started: opens the stream. Returns false if it is then gone. */
bool login_finish(struct ssh_stream *stream);

/* Drops the backend, and every place in a queue. */
void login_disconnect(struct ssh_stream *stream);

/* Each of the following destroys the backend, except where it says otherwise. */

/* Connects again, to offer the credentials that are left. */
void login_reconnect(struct ssh_stream *stream);

/* The host hung up before it spoke SSH, as a busy sshd does: tries again, a few times. */
void login_dropped(struct ssh_stream *stream);

/* Starts over with the system's ssh. If there is none it returns false, and does nothing. */
bool login_hand_over(struct ssh_stream *stream, const char *reason);

/* The system's ssh was only a precaution, and got nowhere: goes on with libssh2. */
void login_take_back(struct ssh_stream *stream);

/* Returns true, and keeps the backend, if the key is known or may be accepted. */
bool login_verify_host(struct ssh_stream *stream, const struct public_key *key);
