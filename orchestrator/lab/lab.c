/*
 * The controller moves into a new network namespace, which holds the bridge. Labs therefore never
 * collide, and the kernel removes the network with the last process. Where namespaces are denied,
 * the hosts are ports on loopback and differ only in their homes and variables.
 */
#include "lab/lab.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory_file.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"
#include "keeper.h"
#include "layout.h"
#include "namespaces.h"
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

struct lab {
    struct lab_layout layout;
    struct keeper *keeper;
};

/* Makes the folder, and returns its absolute path. */
static char *open_folder(const char *folder, struct error *error)
{
    if (folder_make(folder, 0700, error) < 0)
        return NULL;
    AUTO_FREE char *path = realpath(folder, NULL);
    if (!path)
        error_format_errno(error, "cannot open %s", folder);
    else if (strpbrk(path, ":\n"))
        error_format(error, "a home's path cannot hold a colon or a line break, so choose another "
                            "--state-dir");
    else
        return TAKE(path);
    return NULL;
}

/* Keeps other commands off the loopback ports. `*lock` holds them until it is closed. */
static int lock_ports(const struct lab_layout *layout, int *lock, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/lock", layout->folder);
    *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*lock < 0)
        return error_errno(error, "cannot open %s", path);
    double deadline = clock_seconds() + LOCK_WAIT_SECONDS;
    while (flock(*lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_errno(error, "cannot lock %s", path);
        if (clock_seconds() > deadline)
            return error_set(error, "another command is using its loopback ports; wait for "
                                    "that one, or choose another --state-dir");
        poll(NULL, 0, 20);
    }
    return 0;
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
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
}

/* Last time's port; else one that depends on the process, so that two new labs do not race. */
static int preferred_port(const char *path)
{
    AUTO(buffer) stored = {0};
    struct error ignored;
    uint64_t port = 0;
    file_read(path, FILE_LIMIT, &stored, &ignored);
    if (!text_to_number(buffer_text(&stored), FIRST_PORT + PORT_COUNT, &port) || port < FIRST_PORT)
        port = FIRST_PORT + (uint64_t)getpid() * 257 % PORT_COUNT;
    return (int)port;
}

static int choose_port(const struct lab_layout *layout, size_t index, struct error *error)
{
    struct host *host = &layout->cluster->hosts[index];
    AUTO_FREE char *path = lab_host_path(layout, host, LAB_PORT);
    int preferred = preferred_port(path);
    host->port = 0;
    for (int step = 0; step < PORT_COUNT && !host->port; step++) {
        int port = FIRST_PORT + (preferred - FIRST_PORT + step) % PORT_COUNT;
        if (port_is_available(layout->cluster, index, port))
            host->port = port;
    }
    AUTO_FREE char *text = xformat("%d", host->port);
    return host->port ? file_update(path, text, 0600, error)
                      : error_errno(error, "cannot find a free port on 127.0.0.1");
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

/* Makes what is missing, and gives every host its address, port, user and identity. */
static int prepare_hosts(const struct lab_layout *layout, struct error *error)
{
    AUTO(buffer) known_hosts = {0};
    AUTO_FREE char *login_key = ssh_key_ensure(layout->login_key, error);
    if (!login_key)
        return -1;
    for (size_t i = 0; i < layout->cluster->host_count; i++) {
        const struct host *host = &layout->cluster->hosts[i];
        AUTO_FREE char *home = lab_host_path(layout, host, LAB_HOME);
        AUTO_FREE char *key_path = lab_host_path(layout, host, LAB_HOST_KEY);
        if (folder_make(home, 0700, error) < 0 || place_host(layout, i, error) < 0)
            return -1;
        AUTO_FREE char *key = ssh_key_ensure(key_path, error);
        if (!key)
            return -1;
        buffer_printf(&known_hosts, "[%s]:%d %s\n", host->address, host->port, key);
    }
    return file_update(layout->known_hosts, buffer_text(&known_hosts), 0600, error);
}

static int choose_mode(struct lab_layout *layout, struct error *error)
{
    const char *mode = getenv("NCCL_ORCHESTRATE_LAB");
    if (!mode || !*mode)
        layout->has_namespaces = lab_network_is_possible();
    else if (strcmp(mode, "loopback") != 0)
        return error_set(error, "NCCL_ORCHESTRATE_LAB is '%s'; set it to loopback, or unset it",
                         mode);
    return 0;
}

static int describe(struct lab_layout *layout, const char *folder, struct error *error)
{
    layout->sshd = lab_tool_find("sshd");
    if (!layout->sshd)
        return error_set(error, "sshd is not installed; install the package openssh-server");
    const struct passwd *account = getpwuid(geteuid());
    if (!account)
        return error_set(error, "user %u has no name, which sshd needs; add it to /etc/passwd",
                         geteuid());
    layout->user = xstrdup(account->pw_name);

    layout->folder = open_folder(folder, error);
    if (!layout->folder || choose_mode(layout, error) < 0)
        return -1;
    layout->login_key = xformat("%s/login_key", layout->folder);
    layout->known_hosts = xformat("%s/known_hosts.%s", layout->folder,
                                  layout->has_namespaces ? "bridge" : "loopback");
    return 0;
}

static int start_in_namespaces(struct lab *lab, struct error *error)
{
    if (prepare_hosts(&lab->layout, error) < 0 || namespaces_enter_lab(error) < 0 ||
        lab_network_make_bridge(error) < 0)
        return -1;
    lab->keeper = keeper_start(&lab->layout, -1, error);
    if (!lab->keeper || lab_network_connect_hosts(lab->layout.cluster, error) < 0)
        return -1;
    return namespaces_drop_capabilities(error);
}

static int start_on_loopback(struct lab *lab, struct error *error)
{
    /* Root's sshd needs this empty folder. Its service would make it, but a container runs none. */
    if (geteuid() == 0 && mkdir("/run/sshd", 0755) < 0 && errno != EEXIST)
        return error_errno(error, "cannot make /run/sshd, which sshd needs");
    AUTO_CLOSE int lock = -1;
    if (lock_ports(&lab->layout, &lock, error) == 0 && prepare_hosts(&lab->layout, error) == 0)
        lab->keeper = keeper_start(&lab->layout, lock, error);
    return lab->keeper ? 0 : -1;
}

struct lab *lab_start(struct cluster *cluster, const char *folder, struct error *error)
{
    struct lab *lab = xcalloc(1, sizeof(*lab));
    lab->layout.cluster = cluster;
    if (describe(&lab->layout, folder, error) == 0 &&
        (lab->layout.has_namespaces ? start_in_namespaces : start_on_loopback)(lab, error) == 0)
        return lab;
    error_format(error, "cannot start the lab: %s", error->text);
    lab_stop(lab);
    return NULL;
}

void lab_stop(struct lab *lab)
{
    if (!lab)
        return;
    keeper_stop(lab->keeper);
    free(lab->layout.folder);
    free(lab->layout.sshd);
    free(lab->layout.user);
    free(lab->layout.login_key);
    free(lab->layout.known_hosts);
    free(lab);
}

const char *lab_known_hosts(const struct lab *lab)
{
    return lab->layout.known_hosts;
}

bool lab_has_namespaces(const struct lab *lab)
{
    return lab->layout.has_namespaces;
}
