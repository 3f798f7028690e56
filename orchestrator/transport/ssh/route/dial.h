/* From a host's name to a TCP connection with whichever of its addresses answers. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/event_loop.h"
#include "common/error.h"

enum {
    ADDRESS_LIMIT = 16
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct addresses {
    size_t count;
    union address items[ADDRESS_LIMIT];
};

struct lookup;

/* Returns false unless `name` is an address already. */
bool lookup_numeric(const char *name, int port, struct addresses *addresses);

/* Calls `finished` when lookup_result has the answer. */
struct lookup *lookup_start(struct uv_loop_s *loop, const char *name, int port, int family,
                            loop_callback_f finished, void *context, struct error *error);
int lookup_result(const struct lookup *lookup, struct addresses *addresses, struct error *error);

/* Does not wait for the resolver. */
void lookup_destroy(struct lookup *lookup);

/* "ADDRESS PORT". */
NEVER_NULL char *address_text(const union address *address);

struct dial;

/* `finished` gets a socket to own, or a negative errno value. The caller keeps the deadline. */
NEVER_NULL struct dial *dial_start(struct uv_loop_s *loop, const struct addresses *addresses,
                                   void (*finished)(void *context, int result), void *context);
void dial_destroy(struct dial *dial);

/* Readies a connected socket for small messages, and to fail if data goes unacknowledged. */
void dial_tune_socket(int fd, double timeout_seconds);
