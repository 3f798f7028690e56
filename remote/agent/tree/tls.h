/* TLS 1.2 between two hosts that hold the same key, which lasts for one transfer. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/sync.h"

struct tls;

struct tls_key {
    unsigned char bytes[SYNC_KEY_SIZE];
};

enum {
    TLS_RECORD_SIZE = 16384,
    TLS_BATCH_SIZE = 16 * TLS_RECORD_SIZE, /* the most that is worth one read or write */
};

/* Takes over a connected, blocking socket. A process has one connection at a time. */
struct tls *tls_open(int socket, bool is_server, const struct tls_key *key);
void tls_close(struct tls *tls);

/* Waits for bytes from the peer. The next two work on those alone, and return 0 if they need more.
 */
int tls_receive(struct tls *tls);

/* Goes on with the handshake, and returns 1 once it is complete. */
int tls_greet(struct tls *tls);
ssize_t tls_read(struct tls *tls, void *data, size_t size);

/* These wait. */
int tls_greet_full(struct tls *tls);
int tls_read_full(struct tls *tls, void *data, size_t size);
int tls_write(struct tls *tls, const void *data, size_t size);
