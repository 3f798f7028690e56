#include "sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"

/* netinet/tcp.h has these, and an old struct tcp_info that clashes with the kernel's. */
enum {
    STATE_ESTABLISHED = 1,
    STATE_CLOSE_WAIT = 8,
    STATE_LISTEN = 10,
};

enum {
    UNANSWERED_RETRIES = 3,
    REPLY_SIZE = 65536,
};

static bool enter(const char *pid, const char *kind)
{
    AUTO_FREE char *path = xformat("/proc/%s/ns/%s", pid, kind);
    AUTO_FREE char *own_path = xformat("/proc/self/ns/%s", kind);
    AUTO_FREE char *its = link_read(path);
    AUTO_FREE char *own = link_read(own_path);
    if (!own || (its && strcmp(its, own) == 0))
        return true;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool has_entered = fd >= 0 && setns(fd, 0) == 0;
    if (fd >= 0)
        close(fd);
    return has_entered;
}

bool network_enter(const char *pid)
{
    return enter(pid, "net") || (enter(pid, "user") && enter(pid, "net"));
}

static struct endpoint endpoint_of(int family, const uint32_t *words, uint16_t port)
{
    struct endpoint endpoint = {.port = ntohs(port)};
    bool is_mapped = family == AF_INET6 && !words[0] && !words[1] && words[2] == htonl(0xffff);
    inet_ntop(is_mapped ? AF_INET : family, is_mapped ? words + 3 : words, endpoint.address,
              sizeof(endpoint.address));
    return endpoint;
}

static void add_socket(struct socket_table *table, const struct nlmsghdr *header)
{
    const struct inet_diag_msg *seen = NLMSG_DATA(header);
    struct tcp_info info = {0};
    unsigned left = header->nlmsg_len - (unsigned)NLMSG_LENGTH(sizeof(*seen));
    for (const struct rtattr *part = (const void *)(seen + 1); RTA_OK(part, left);
         part = RTA_NEXT(part, left))
        if (part->rta_type == INET_DIAG_INFO)
            memcpy(&info, RTA_DATA(part),
                   RTA_PAYLOAD(part) < sizeof(info) ? RTA_PAYLOAD(part) : sizeof(info));
    *APPEND(table->items, table->count) = (struct tcp_socket){
        .inode = seen->idiag_inode,
        .listens = seen->idiag_state == STATE_LISTEN,
        .is_established = seen->idiag_state == STATE_ESTABLISHED,
        .own = endpoint_of(seen->idiag_family, seen->id.idiag_src, seen->id.idiag_sport),
        .peer = endpoint_of(seen->idiag_family, seen->id.idiag_dst, seen->id.idiag_dport),
        .sent = info.tcpi_bytes_acked,
        .received = info.tcpi_bytes_received,
        .silent_milliseconds = info.tcpi_last_data_sent,
        .is_unanswered = info.tcpi_retransmits >= UNANSWERED_RETRIES,
    };
}

static bool read_family(int fd, uint8_t family, struct socket_table *table)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1),
         .idiag_states = 1 << STATE_ESTABLISHED | 1 << STATE_CLOSE_WAIT | 1 << STATE_LISTEN},
    };
    AUTO_FREE struct nlmsghdr *reply = xcalloc(REPLY_SIZE, 1);
    ssize_t got = send(fd, &request, sizeof(request), 0);
    while (got > 0 && (got = recv(fd, reply, REPLY_SIZE, 0)) > 0) {
        unsigned left = (unsigned)got;
        for (const struct nlmsghdr *next = reply; NLMSG_OK(next, left);
             next = NLMSG_NEXT(next, left)) {
            if (next->nlmsg_type == NLMSG_DONE)
                return *(const int *)NLMSG_DATA(next) == 0;
            if (next->nlmsg_type == NLMSG_ERROR)
                return false;
            add_socket(table, next);
        }
    }
    return false;
}

static int compare_inodes(const void *left, const void *right)
{
    uint64_t first = ((const struct tcp_socket *)left)->inode;
    uint64_t second = ((const struct tcp_socket *)right)->inode;
    return (first > second) - (first < second);
}

struct socket_table socket_table_read(const char *pid)
{
    struct socket_table table = {.read_at = clock_seconds()};
    int fd =
        network_enter(pid) ? socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG) : -1;
    if (fd < 0)
        return table;
    table.is_known = read_family(fd, AF_INET, &table);
    read_family(fd, AF_INET6, &table);
    close(fd);
    if (table.count)
        qsort(table.items, table.count, sizeof(*table.items), compare_inodes);
    return table;
}

const struct tcp_socket *socket_table_find(const struct socket_table *table, uint64_t inode)
{
    return table->count ? bsearch(&(struct tcp_socket){.inode = inode}, table->items, table->count,
                                  sizeof(*table->items), compare_inodes)
                        : NULL;
}

static bool are_equal(const struct endpoint *one, const struct endpoint *other)
{
    return one->port == other->port && strcmp(one->address, other->address) == 0;
}

const struct tcp_socket *socket_table_far_end(const struct socket_table *table,
                                              const struct tcp_socket *near)
{
    bool is_local = strcmp(near->own.address, near->peer.address) == 0 ||
                    strncmp(near->peer.address, "127.", strlen("127.")) == 0;
    for (size_t i = 0; i < table->count && is_local; i++)
        if (are_equal(&table->items[i].own, &near->peer) &&
            are_equal(&table->items[i].peer, &near->own))
            return &table->items[i];
    return NULL;
}

void socket_table_release(struct socket_table *table)
{
    free(table->items);
    *table = (struct socket_table){0};
}
