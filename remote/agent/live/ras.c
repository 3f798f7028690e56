/* The status port of NCCL 2.24 and later (RAS). */
#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ask.h"
#include "common/environment.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/text.h"

enum {
    USUAL_PORT = 28028,
    MAX_STATUS = 1 << 20,
    SECOND_QUERY_MICROSECONDS = 500000,
};

static uint64_t port_of(const struct asked_rank *rank)
{
    const char *address = variables_get(&rank->variables, "NCCL_RAS_ADDR");
    const char *colon = address ? strrchr(address, ':') : NULL;
    uint64_t port;
    return colon && text_to_number(colon + 1, UINT16_MAX, &port) ? port : USUAL_PORT;
}

/* Jobs share the port, and the kernel gives a connection to any of them. */
static const struct endpoint *find_listener(const struct asked_ranks *ranks)
{
    const struct endpoint *found = NULL;
    for (size_t i = 0; i < ranks->sockets.count; i++) {
        const struct tcp_socket *socket = &ranks->sockets.items[i];
        if (!socket->listens || socket->own.port != port_of(ranks->items))
            continue;
        bool is_ours = false;
        for (size_t rank = 0; rank < ranks->count; rank++)
            is_ours |= family_holds(&ranks->items[rank].family, socket);
        if (!is_ours)
            return NULL;
        found = &socket->own;
    }
    return found;
}

static int connect_to(const struct endpoint *listener)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(listener->port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(listener->port)};
    bool is_ipv4 = inet_pton(AF_INET, listener->address, &ipv4.sin_addr) == 1;
    inet_pton(AF_INET6, listener->address, &ipv6.sin6_addr);
    int fd = socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || (is_ipv4 ? connect(fd, (struct sockaddr *)&ipv4, sizeof(ipv4))
                           : connect(fd, (struct sockaddr *)&ipv6, sizeof(ipv6))) == 0)
        return fd;
    close(fd);
    return -1;
}

/* Returns whether it has ranks that differ in their counts. */
static bool copy_status(const struct endpoint *listener)
{
    static const char request[] = "TIMEOUT 1\nVERBOSE STATUS\n";
    AUTO(buffer) status = {0};
    int fd = connect_to(listener);
    if (fd < 0)
        return false;
    char chunk[4096];
    ssize_t got = write_all(fd, request, strlen(request)) < 0 ? 0 : 1;
    while (got > 0 && (got = read(fd, chunk, sizeof(chunk))) > 0)
        buffer_append_capped(&status, chunk, (size_t)got, MAX_STATUS);
    close(fd);
    if (status.size)
        frame_write(STDOUT_FILENO, ASK_NCCL_STATUS, 0, status.data, status.size);
    return strstr(buffer_text(&status), "MISMATCH");
}

void ask_nccl_status(const struct asked_ranks *ranks)
{
    const struct endpoint *listener = find_listener(ranks);
    /* The ranks of a job that is merely slow differ too, but not for long. */
    if (listener && copy_status(listener)) {
        usleep(SECOND_QUERY_MICROSECONDS);
        copy_status(listener);
    }
}
