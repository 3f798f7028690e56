#include "traffic.h"

#include <string.h>

#include "../support/files.h"
#include "common/text.h"

enum {
    MAX_HEARTBEAT = 1024, /* bytes in a round */
    MAX_HANDSHAKE = 64,
    KEEP_ALIVE = 60, /* what NCCL 2.28's status thread sends each second */
    MIN_BULK = 64 << 10,
    FIRST_EPHEMERAL_PORT = 32768,
    FIRST_MPI_PORT = 1024, /* Open MPI takes the next free one */
    LAST_MPI_PORT = 1280,
    MAX_UNANSWERED = 64,
    MAX_TABLE = 1 << 20,
};

static bool is_rank_port(uint16_t port, uint64_t store_port)
{
    return port != store_port &&
           (port >= FIRST_EPHEMERAL_PORT || (port >= FIRST_MPI_PORT && port <= LAST_MPI_PORT));
}

/* On this host that is known. Elsewhere, services have fixed ports and ranks take any. */
static bool leads_to_rank(const struct traffic_view *view, const struct family *family,
                          const struct tcp_socket *socket, uint64_t store_port)
{
    const struct tcp_socket *far = socket_table_far_end(view->now, socket);
    if (!far)
        return is_rank_port(socket->own.port, store_port) &&
               is_rank_port(socket->peer.port, store_port);
    for (size_t i = 0; i < view->family_count; i++)
        if (&view->families[i] != family && family_holds(&view->families[i], far))
            return socket->own.port != store_port && socket->peer.port != store_port;
    return false;
}

/*
 * NCCL's data goes one way on a socket, and its status threads talk both ways, unless one stopped
 * before its first word.
 */
static bool is_heartbeat(const struct tcp_socket *socket, uint64_t sent)
{
    return socket->received >= MAX_HANDSHAKE ? sent <= MAX_HEARTBEAT : sent == KEEP_ALIVE;
}

void traffic_measure(const struct traffic_view *view, const struct family *family,
                     enum comm_library library, uint64_t store_port, struct traffic_sample *sample)
{
    sample->silent_milliseconds = NOT_KNOWN;
    for (size_t i = 0; i < family->socket_count; i++) {
        const struct tcp_socket *socket = family->sockets[i];
        const struct tcp_socket *earlier = socket_table_find(view->before, socket->inode);
        uint64_t sent =
            socket->sent - (earlier && earlier->sent <= socket->sent ? earlier->sent : 0);
        bool is_to_rank = !socket->listens && leads_to_rank(view, family, socket, store_port);
        if (is_to_rank && socket->is_unanswered && sample->unanswered.count < MAX_UNANSWERED &&
            !string_list_contains(&sample->unanswered, socket->peer.address))
            string_list_add(&sample->unanswered, socket->peer.address);
        sample->connections += is_to_rank;
        if (is_to_rank ? library == LIBRARY_NCCL && is_heartbeat(socket, sent) : sent < MIN_BULK)
            continue;
        sample->sent += sent;
        sample->ever_sent += socket->sent;
        if (socket->silent_milliseconds < sample->silent_milliseconds)
            sample->silent_milliseconds = socket->silent_milliseconds;
    }
}

uint64_t traffic_of_network(const char *pid)
{
    enum {
        BYTES_SENT = 9
    };
    AUTO_FREE char *path = xformat("/proc/%s/net/dev", pid);
    AUTO_FREE char *table = file_start(path, MAX_TABLE);
    AUTO(string_list) rows = {0};
    uint64_t total = 0;
    text_split(table, "\n", &rows);
    for (size_t i = 0; i < rows.count; i++) {
        AUTO(string_list) fields = {0};
        text_split(rows.items[i], ": ", &fields);
        if (fields.count > BYTES_SENT)
            total += strtoull(fields.items[BYTES_SENT], NULL, 10);
    }
    return total;
}
