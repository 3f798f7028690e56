/* The second backend: the system's ssh, as a child process that carries the stream. */
#pragma once

#include "../client.h"

/* Becomes the stream's backend, or ends the stream. */
void openssh_start(struct ssh_stream *stream);
