#include "ras.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../facts/sheet.h"
#include "common/files.h"
#include "common/text.h"

enum {
    RAS_PORT = 28028,
    MAX_TABLE = 64 << 20,
    MAX_STATUS = 1 << 20,
};

/* Adds the port's listening sockets, as links under /proc/PID/fd name them. */
static bool find_listeners(const char *table_path, struct string_list *sockets)
{
    enum {
        LOCAL_ADDRESS = 1,
        STATE = 3,
        INODE = 9
    };
    AUTO_FREE char *table = file_start(table_path, MAX_TABLE);
    AUTO(string_list) rows = {0};

    size_t known = sockets->count;
    AUTO_FREE char *port = xformat(":%04X", RAS_PORT);
    text_split(table, "\n", &rows);
    for (size_t i = 0; i < rows.count; i++) {
        AUTO(string_list) fields = {0};
        text_split(rows.items[i], " ", &fields);
        if (fields.count > INODE && text_ends_with(fields.items[LOCAL_ADDRESS], port) &&
            strcmp(fields.items[STATE], "0A") == 0)
            string_list_addf(sockets, "socket:[%s]", fields.items[INODE]);
    }

    return sockets->count > known;
}

static void add_open_files(const char *pid, struct string_list *files)
{
    AUTO_FREE char *folder = xformat("/proc/%s/fd", pid);
    AUTO(string_list) fds = names_in("%s", folder);
    for (size_t i = 0; i < fds.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s", folder, fds.items[i]);
        char *target = link_read(path);
        if (target)
            string_list_adopt(files, target);
    }
}

/* Jobs share the port, and the kernel gives a connection to any of them. */
static bool holds_all(const struct string_list *pids, const struct string_list *sockets)
{
    AUTO(string_list) files = {0};
    for (size_t i = 0; i < pids->count; i++)
        add_open_files(pids->items[i], &files);
    bool holds = true;
    for (size_t i = 0; i < sockets->count; i++)
        holds = holds && string_list_contains(&files, sockets->items[i]);
    return holds;
}

static int connect_to_loopback(bool over_ipv4)
{
    struct sockaddr_in ipv4 = {AF_INET, htons(RAS_PORT), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 ipv6 = {AF_INET6, htons(RAS_PORT), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = socket(over_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || (over_ipv4 ? connect(fd, (struct sockaddr *)&ipv4, sizeof(ipv4))
                             : connect(fd, (struct sockaddr *)&ipv6, sizeof(ipv6))) == 0)
        return fd;
    close(fd);
    return -1;
}

static void read_status(const struct string_list *pids, struct buffer *status)
{
    static const char request[] = "TIMEOUT 1\nVERBOSE STATUS\n";
    AUTO(string_list) sockets = {0};
    bool over_ipv4 = find_listeners("/proc/net/tcp", &sockets);
    find_listeners("/proc/net/tcp6", &sockets);
    int fd = sockets.count && holds_all(pids, &sockets) ? connect_to_loopback(over_ipv4) : -1;
    if (fd < 0)
        return;
    char chunk[4096];
    ssize_t got = write_all(fd, request, strlen(request)) < 0 ? 0 : 1;
    while (got > 0 && (got = read(fd, chunk, sizeof(chunk))) > 0)
        buffer_append_capped(status, chunk, (size_t)got, MAX_STATUS);
    close(fd);
}

/* The ranks of a job that is merely slow differ in their counts too, but not for long. */
static bool lasts(const struct string_list *pids, const char *mismatch)
{
    AUTO(buffer) later = {0};
    sleep(1);
    read_status(pids, &later);
    return text_ends_with(buffer_text(&later), mismatch);
}

void ras_copy_status(const struct string_list *pids, int out)
{
    AUTO(buffer) status = {0};
    read_status(pids, &status);
    const char *text = buffer_text(&status);
    const char *mismatch = strstr(text, ") MISMATCH\n");
    size_t settled = mismatch ? (size_t)(mismatch - text) : status.size;
    write_all(out, text, settled);
    if (mismatch) {
        const char *rest = lasts(pids, mismatch) ? mismatch : ") is still making progress\n";
        write_all(out, rest, strlen(rest));
    }
}
