#include "fetcher.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/time.h>

#include "common/clock.h"

enum {
    CONNECT_SECONDS = 2, /* room for one lost SYN */
    HANDSHAKE_SECONDS = 8,
};

int fetcher_start(struct fetcher *fetcher, const struct buffer *wants, struct sync_peer peer,
                  const struct tls_key *key, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)peer.port)};
    fetcher->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    fetcher->tls = fetcher->socket < 0 ? NULL : tls_open(fetcher->socket, false, key);
    if (!fetcher->tls || inet_pton(AF_INET, peer.address, &address.sin_addr) != 1)
        return error_set(error, "no connection can be made");
    if (connect(fetcher->socket, (struct sockaddr *)&address, sizeof(address)) < 0 &&
        errno != EINPROGRESS)
        return error_set(error, "%s", strerror(errno));
    wire_put_span(&fetcher->request, (struct span){wants->data, wants->size});
    fetcher->stage = FETCHER_CONNECTING;
    fetcher->deadline = clock_seconds() + CONNECT_SECONDS;
    return 0;
}

void fetcher_stop(struct fetcher *fetcher)
{
    if (fetcher->tls)
        tls_close(fetcher->tls);
    buffer_release(&fetcher->request);
    *fetcher = (struct fetcher){0};
}

struct pollfd fetcher_pollfd(const struct fetcher *fetcher)
{
    return (struct pollfd){fetcher->stage == FETCHER_STOPPED ? -1 : fetcher->socket,
                           fetcher->stage == FETCHER_CONNECTING ? POLLOUT : POLLIN, 0};
}

static int greet(struct fetcher *fetcher)
{
    int result = tls_greet(fetcher->tls);
    if (result <= 0)
        return result;
    fetcher->stage = FETCHER_READING;
    return tls_write(fetcher->tls, fetcher->request.data, fetcher->request.size);
}

static int finish_connecting(struct fetcher *fetcher, struct error *error)
{
    int failure = 0;
    getsockopt(fetcher->socket, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
    if (failure)
        return error_set(error, "%s", strerror(failure));
    /* Reads follow a poll, so only a very long request can wait. */
    struct timeval limit = {HANDSHAKE_SECONDS, 0};
    setsockopt(fetcher->socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    fcntl(fetcher->socket, F_SETFL, 0);
    fetcher->stage = FETCHER_GREETING;
    fetcher->deadline = clock_seconds() + HANDSHAKE_SECONDS;
    return greet(fetcher) < 0 ? error_set(error, "the connection broke") : 0;
}

int fetcher_advance(struct fetcher *fetcher, bool is_ready, struct span *bytes, struct error *error)
{
    /* With room for the record that the last batch began. */
    static char block[TLS_BATCH_SIZE + TLS_RECORD_SIZE];
    bool is_late = !is_ready && clock_seconds() > fetcher->deadline;
    *bytes = (struct span){block, 0};
    if (fetcher->stage == FETCHER_CONNECTING && is_late)
        return error_set(error, "no answer");
    if (fetcher->stage == FETCHER_CONNECTING)
        return is_ready ? finish_connecting(fetcher, error) : 0;
    if (fetcher->stage == FETCHER_GREETING) {
        bool has_failed =
            is_late || (is_ready && (tls_receive(fetcher->tls) < 0 || greet(fetcher) < 0));
        return has_failed ? error_set(error, "the TLS handshake failed") : 0;
    }
    if (!is_ready)
        return 0;
    ssize_t got = tls_receive(fetcher->tls) < 0 ? -1 : tls_read(fetcher->tls, block, sizeof(block));
    if (got < 0)
        return error_set(error, "the connection broke");
    bytes->size = (size_t)got;
    return 0;
}
