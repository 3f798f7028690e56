/* Blocking TLS 1.2 between two hosts that hold the same key, which lasts for one transfer. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"
#include "common/sync.h"

struct tls;

struct tls_key {
    unsigned char bytes[SYNC_KEY_SIZE];
};

enum {
    TLS_RECORD_SIZE = 16384,
    TLS_BATCH_SIZE = 16 * TLS_RECORD_SIZE, /* the most that is worth one read or write */
};

/* Completes the handshake on a connected socket. A process has one connection, until it exits. */
struct tls *tls_open(int socket, bool is_server, const struct tls_key *key, struct error *error);

int tls_write(struct tls *tls, const void *data, size_t size);

/* At least one byte, or -1 at the end or on failure. */
ssize_t tls_read(struct tls *tls, void *data, size_t size);
int tls_read_full(struct tls *tls, void *data, size_t size);
