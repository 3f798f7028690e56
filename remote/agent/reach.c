/*
 * Whether hosts reach each other on ephemeral ports, as MPI and NCCL need to. A listener greets
 * with a token, so an address that leads to some other machine does not count.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "support/task.h"

enum {
    MAX_TOKEN = 128,
    MAX_PADDING = 16384,
    GRACE_SECONDS = 1, /* for the packet of a connection that was only just made */
};

/*
 * After the token comes one segment of the connection's full size, which may not be fragmented. It
 * is sent alone: a longer write would cross virtual links unsplit, whatever their MTU.
 */
static void greet(int peer, const char *token)
{
    static const char padding[MAX_PADDING];
    int size = 0;
    setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(peer, IPPROTO_IP, IP_MTU_DISCOVER, &(int){IP_PMTUDISC_DO}, sizeof(int));
    getsockopt(peer, IPPROTO_TCP, TCP_MAXSEG, &size, &(socklen_t){sizeof(size)});
    send(peer, token, strlen(token), MSG_NOSIGNAL | MSG_EOR);
    send(peer, padding, size > 0 && size < MAX_PADDING ? (size_t)size : MAX_PADDING,
         MSG_NOSIGNAL | MSG_EOR);
}

int task_listen(struct task_call *call, struct error *error)
{
    const char *token = wire_get_text(&call->arguments);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t size = sizeof(address);
    if (listener < 0 || listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        return error_errno(error, "cannot listen for TCP connections");
    AUTO(buffer) port = {0};
    wire_put_u32(&port, ntohs(address.sin_port));
    write_all(STDOUT_FILENO, port.data, port.size);

    struct pollfd fds[] = {{listener, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    while (poll(fds, COUNT_OF(fds), -1) > 0 && !fds[1].revents) {
        int peer = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (peer >= 0) {
            greet(peer, token);
            close(peer);
        }
    }
    return 0;
}

static bool await_input(int fd, double deadline)
{
    double left = deadline - clock_seconds();
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, left > 0 ? (int)(left * 1e3) : 0) > 0;
}

static const char *await_greeting(int fd, const char *token, double deadline)
{
    char greeting[MAX_TOKEN + 1] = {0};
    if (!await_input(fd, deadline))
        return "no answer";
    if (recv(fd, greeting, strnlen(token, MAX_TOKEN), 0) < 0)
        return strerror(errno);
    return strcmp(greeting, token) == 0 ? "" : "another machine answered";
}

struct attempt {
    int fd;
    int cause;
    const char *token;
};

int task_connect(struct task_call *call, struct error *error)
{
    AUTO_FREE struct attempt *attempts = NULL;
    size_t count = 0;
    struct connect_request request = connect_request_get(&call->arguments);
    double deadline = clock_seconds() + request.milliseconds / 1e3;
    open_files_raise_limit();
    while (wire_more(&call->arguments)) {
        struct connect_peer peer = connect_peer_get(&call->arguments);
        struct sockaddr_in address = {.sin_family = AF_INET,
                                      .sin_port = htons((uint16_t)peer.port)};
        struct attempt *attempt = APPEND(attempts, count);
        attempt->token = peer.token;
        attempt->fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (attempt->fd < 0 || inet_pton(AF_INET, peer.address, &address.sin_addr) != 1)
            return error_errno(error, "cannot make a connection to %s", peer.address);
        if (connect(attempt->fd, (struct sockaddr *)&address, sizeof(address)) < 0)
            attempt->cause = errno == EINPROGRESS ? 0 : errno;
    }
    for (size_t i = 0; i < count; i++) {
        const struct attempt *attempt = &attempts[i];
        const char *failure = attempt->cause
                                  ? strerror(attempt->cause)
                                  : await_greeting(attempt->fd, attempt->token, deadline);
        bool is_lost = request.with_full_packet && !*failure &&
                       !await_input(attempt->fd, deadline + GRACE_SECONDS);
        connect_reply_put(&call->output, &(struct connect_reply){failure, is_lost});
    }
    return 0;
}
