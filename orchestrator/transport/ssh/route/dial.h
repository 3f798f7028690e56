/* A TCP connection to whichever of a host's addresses answers. */
#pragma once

#include "lookup.h"

struct dial;

/* `finished` gets a socket to own, or a negative errno value. The caller keeps the deadline. */
NEVER_NULL struct dial *dial_start(struct uv_loop_s *loop, const struct addresses *addresses,
                                   void (*finished)(void *context, int result), void *context);
void dial_destroy(struct dial *dial);

/* Readies a connected socket for small messages, and to fail if data goes unacknowledged. */
void dial_tune_socket(int fd, double timeout_seconds);
