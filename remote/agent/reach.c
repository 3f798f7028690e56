/*
 * Whether hosts reach each other on ephemeral ports, as MPI and NCCL need to. A listener greets
 * with a token, so an address that leads to some other machine does not count.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "tasks.h"

enum {
    MAX_TOKEN = 128
};

/* Arguments: a token. Outputs u32 port at once, and listens until its input ends. */
int task_listen(struct task_call *call, struct error *error)
{
    const char *token = wire_get_text(&call->arguments);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t size = sizeof(address);
    if (listener < 0 || listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        return error_errno(error, "cannot listen for TCP connections");
    struct buffer port = {0};
    wire_put_u32(&port, ntohs(address.sin_port));
    write_all(STDOUT_FILENO, port.data, port.size);
    buffer_release(&port);

    struct pollfd fds[] = {{listener, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    while (poll(fds, COUNT_OF(fds), -1) > 0 && !fds[1].revents) {
        int peer = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (peer >= 0) {
            send(peer, token, strlen(token), MSG_NOSIGNAL);
            close(peer);
        }
    }
    return 0;
}

static const char *await_greeting(int fd, const char *token, double deadline)
{
    char greeting[MAX_TOKEN] = {0};
    double left = deadline - clock_seconds();
    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, left > 0 ? (int)(left * 1e3) : 0) <= 0)
        return "no answer";
    if (recv(fd, greeting, sizeof(greeting) - 1, 0) < 0)
        return strerror(errno);
    return strcmp(greeting, token) == 0 ? "" : "another machine answered";
}

/*
 * Arguments: u32 milliseconds; then for each peer its address, u32 port and token.
 * Output: for each peer "", or why it was not reached.
 */
int task_connect(struct task_call *call, struct error *error)
{
    struct attempt {
        int fd;
        int cause;
        const char *token;
    } *attempts = NULL;
    size_t count = 0;
    double deadline = clock_seconds() + wire_get_u32(&call->arguments) / 1e3;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    int result = 0;
    while (result == 0 && wire_more(&call->arguments)) {
        struct sockaddr_in address = {.sin_family = AF_INET};
        const char *text = wire_get_text(&call->arguments);
        address.sin_port = htons((uint16_t)wire_get_u32(&call->arguments));
        struct attempt *attempt = APPEND(attempts, count);
        attempt->token = wire_get_text(&call->arguments);
        attempt->fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (attempt->fd < 0 || inet_pton(AF_INET, text, &address.sin_addr) != 1)
            result = error_errno(error, "cannot make a connection to %s", text);
        else if (connect(attempt->fd, (struct sockaddr *)&address, sizeof(address)) < 0)
            attempt->cause = errno == EINPROGRESS ? 0 : errno;
    }
    for (size_t i = 0; i < count && result == 0; i++)
        wire_put_text(&call->output,
                      attempts[i].cause
                          ? strerror(attempts[i].cause)
                          : await_greeting(attempts[i].fd, attempts[i].token, deadline));
    free(attempts);
    return result;
}
