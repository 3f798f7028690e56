#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"
#include "relay.h"

enum {
    CONNECT_SECONDS = 2, /* room for one lost SYN */
    HANDSHAKE_SECONDS = 8,
    PIPE_BYTES = 1 << 20,
};

static void limit_waits(int socket, int option, int seconds)
{
    setsockopt(socket, SOL_SOCKET, option, &(struct timeval){seconds, 0}, sizeof(struct timeval));
}

static struct tls *call_peer(struct sync_peer server, const struct tls_key *key,
                             struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)server.port)};
    int peer = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (peer < 0 || inet_pton(AF_INET, server.address, &address.sin_addr) != 1) {
        error_format(error, "no connection can be made");
        return NULL;
    }
    limit_waits(peer, SO_SNDTIMEO, CONNECT_SECONDS);
    if (connect(peer, (struct sockaddr *)&address, sizeof(address)) < 0) {
        error_format(error, "%s", errno == EINPROGRESS ? "no answer" : strerror(errno));
        return NULL;
    }
    limit_waits(peer, SO_RCVTIMEO, HANDSHAKE_SECONDS);
    struct tls *tls = tls_open(peer, false, key, error);
    /* From here the peer may rightly be silent, and the controller watches the progress. */
    limit_waits(peer, SO_SNDTIMEO, 0);
    limit_waits(peer, SO_RCVTIMEO, 0);
    return tls;
}

static void fetch(struct tls *tls, const struct buffer *wants, int output)
{
    AUTO(buffer) request = {0};
    wire_put_span(&request, (struct span){wants->data, wants->size});
    char record[TLS_RECORD_SIZE];
    ssize_t got = tls_write(tls, request.data, request.size);
    while (got >= 0 && (got = tls_read(tls, record, sizeof(record))) > 0)
        got = write_all(output, record, (size_t)got);
}

int fetcher_start(struct fetcher *fetcher, const struct buffer *wants, struct sync_peer peer,
                  const struct tls_key *key, struct error *error)
{
    int bytes[2];
    int cause[2];
    if (pipe2(bytes, O_CLOEXEC) < 0 || pipe2(cause, O_CLOEXEC) < 0 || (fetcher->pid = fork()) < 0) {
        fetcher->pid = 0;
        return error_errno(error, "cannot start a process");
    }
    if (fetcher->pid == 0) {
        struct tls *tls = call_peer(peer, key, error);
        if (tls)
            fetch(tls, wants, bytes[1]);
        else
            write_all(cause[1], error->text, strlen(error->text));
        _exit(0);
    }
    fcntl(bytes[0], F_SETPIPE_SZ, PIPE_BYTES);
    close(bytes[1]);
    close(cause[1]);
    fetcher->bytes = bytes[0];
    fetcher->cause = cause[0];
    return 0;
}

void fetcher_stop(struct fetcher *fetcher, struct error *error)
{
    if (!fetcher->pid)
        return;
    kill(fetcher->pid, SIGKILL);
    waitpid(fetcher->pid, NULL, 0);
    char cause[256] = {0};
    bool has_cause = read_full(fetcher->cause, cause, sizeof(cause) - 1) > 0;
    error_format(error, "%s", has_cause ? cause : "the connection broke");
    close(fetcher->bytes);
    close(fetcher->cause);
    *fetcher = (struct fetcher){0};
}
