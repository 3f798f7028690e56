/* The TCP sockets of a rank's network, as `ss -ti` would show them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct endpoint {
    char address[INET6_ADDRSTRLEN];
    uint16_t port;
};

struct tcp_socket {
    uint64_t inode;
    bool listens;
    bool is_established;
    struct endpoint own;
    struct endpoint peer;
    uint64_t sent; /* and acknowledged */
    uint64_t received;
    uint32_t silent_milliseconds; /* since it last sent data */
    bool is_unanswered;
};

struct socket_table {
    struct tcp_socket *items; /* by inode */
    size_t count;
    bool is_known;
    double read_at;
};

/* Moves this task into the network of that process, such as a container's. False if it may not. */
bool network_enter(const char *pid);

struct socket_table socket_table_read(const char *pid);
const struct tcp_socket *socket_table_find(const struct socket_table *table, uint64_t inode);

/* The far end of a connection within this network, or NULL. */
const struct tcp_socket *socket_table_far_end(const struct socket_table *table,
                                              const struct tcp_socket *near);
void socket_table_release(struct socket_table *table);
