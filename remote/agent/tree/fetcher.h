/* A relay's client. It never waits for the peer, so that its host can be given another route. */
#pragma once

#include <poll.h>

#include "common/buffer.h"
#include "common/error.h"
#include "tls.h"

/* A zeroed one is stopped. */
struct fetcher {
    enum {
        FETCHER_STOPPED,
        FETCHER_CONNECTING,
        FETCHER_GREETING,
        FETCHER_READING,
    } stage;
    int socket;
    struct tls *tls;
    struct buffer request;
    double deadline; /* until it reads; the peer may then rightly be silent */
};

int fetcher_start(struct fetcher *fetcher, const struct buffer *wants, struct sync_peer peer,
                  const struct tls_key *key, struct error *error);
void fetcher_stop(struct fetcher *fetcher);

struct pollfd fetcher_pollfd(const struct fetcher *fetcher);

/* Call after each poll. Gives the bytes that have come, which last until the next call. */
int fetcher_advance(struct fetcher *fetcher, bool is_ready, struct span *bytes,
                    struct error *error);
