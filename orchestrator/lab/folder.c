#include "folder.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"
#include "lab/lab.h"
#include "network.h"
#include "transport/ssh.h"

enum {
    /* For loopback hosts: below the ports that the kernel gives to outgoing connections. */
    FIRST_PORT = 20000,
    PORT_COUNT = 12000,
    /* Long enough for the hosts of a command that was just killed to end. */
    LOCK_WAIT_SECONDS = 3,
    FILE_LIMIT = 1 << 20,
};

char *lab_folder_open(const char *folder, struct error *error)
{
    if (folder_make(folder, 0700, error) < 0)
        return NULL;
    char *path = realpath(folder, NULL);
    if (!path) {
        error_format_errno(error, "cannot open %s", folder);
    } else if (strpbrk(path, ":\n")) {
        error_format(error, "a home's path cannot hold a colon or a line break, so choose another "
                            "--state-dir");
        free(path);
        path = NULL;
    }
    return path;
}

int lab_folder_lock(const struct lab_layout *layout, struct error *error)
{
    char *path = xformat("%s/lock", layout->folder);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int result = lock < 0 ? error_errno(error, "cannot open %s", path) : lock;
    double deadline = clock_seconds() + LOCK_WAIT_SECONDS;
    while (result >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            result = error_errno(error, "cannot lock %s", path);
        else if (clock_seconds() > deadline)
            result = error_set(error, "another command is using its loopback ports; wait for "
                                      "that one, or choose another --state-dir");
        else
            poll(NULL, 0, 20);
    }
    if (result < 0 && lock >= 0)
        close(lock);
    free(path);
    return result;
}

/* Whether the host at `index` can have `port`: it is free, and not meant for an earlier host. */
static bool port_is_available(const struct cluster *cluster, size_t index, int port)
{
    for (size_t i = 0; i < index; i++) {
        if (cluster->hosts[i].port == port)
            return false;
    }
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool is_free = setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
    close(fd);
    return is_free;
}

/* Last time's port; else one that depends on the process, so that two new labs do not race. */
static int preferred_port(const char *path)
{
    struct buffer stored = {0};
    struct error ignored;
    uint64_t port = 0;
    file_read(path, FILE_LIMIT, &stored, &ignored);
    if (!text_to_number(buffer_text(&stored), FIRST_PORT + PORT_COUNT, &port) || port < FIRST_PORT)
        port = FIRST_PORT + (uint64_t)getpid() * 257 % PORT_COUNT;
    buffer_release(&stored);
    return (int)port;
}

static int choose_port(const struct lab_layout *layout, size_t index, struct error *error)
{
    struct host *host = &layout->cluster->hosts[index];
    char *path = lab_host_path(layout, host, LAB_PORT);
    int preferred = preferred_port(path);
    host->port = 0;
    for (int step = 0; step < PORT_COUNT && !host->port; step++) {
        int port = FIRST_PORT + (preferred - FIRST_PORT + step) % PORT_COUNT;
        if (port_is_available(layout->cluster, index, port))
            host->port = port;
    }
    char *text = xformat("%d", host->port);
    int result = host->port ? file_update(path, text, 0600, error)
                            : error_errno(error, "cannot find a free port on 127.0.0.1");
    free(text);
    free(path);
    return result;
}

static void adopt(char **field, char *value)
{
    free(*field);
    *field = value;
}

static int place_host(const struct lab_layout *layout, size_t index, struct error *error)
{
    struct host *host = &layout->cluster->hosts[index];
    adopt(&host->user, xstrdup(layout->user));
    adopt(&host->identity, xstrdup(layout->login_key));
    if (!layout->has_namespaces) {
        adopt(&host->address, xstrdup("127.0.0.1"));
        return choose_port(layout, index, error);
    }
    adopt(&host->address, lab_network_host_address(index));
    host->port = LAB_SSH_PORT;
    return 0;
}

static int prepare_host(const struct lab_layout *layout, size_t index, struct buffer *known_hosts,
                        struct error *error)
{
    const struct host *host = &layout->cluster->hosts[index];
    char *home = lab_host_path(layout, host, LAB_HOME);
    char *key_path = lab_host_path(layout, host, LAB_HOST_KEY);
    char *key = NULL;
    if (folder_make(home, 0700, error) == 0 && place_host(layout, index, error) == 0)
        key = ssh_key_ensure(key_path, error);

    int result = key ? 0 : -1;
    if (key)
        buffer_printf(known_hosts, "[%s]:%d %s\n", host->address, host->port, key);
    free(key);
    free(key_path);
    free(home);
    return result;
}

int lab_folder_prepare(const struct lab_layout *layout, struct error *error)
{
    struct buffer known_hosts = {0};
    char *login_key = ssh_key_ensure(layout->login_key, error);
    int result = login_key ? 0 : -1;
    for (size_t i = 0; i < layout->cluster->host_count && result == 0; i++)
        result = prepare_host(layout, i, &known_hosts, error);
    if (result == 0)
        result = file_update(layout->known_hosts, buffer_text(&known_hosts), 0600, error);
    buffer_release(&known_hosts);
    free(login_key);
    return result;
}
