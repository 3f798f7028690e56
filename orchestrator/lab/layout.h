/* What the lab's parts share: where each host is, on disk and on the network. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "config/cluster.h"

struct lab_layout {
    struct cluster *cluster; /* its hosts' addresses and ports are the lab's */
    bool has_namespaces;
    char *folder; /* absolute; holds a folder for each host, under the host's name */
    char *sshd;
    char *user;
    char *login_key;
    char *known_hosts;
};

/* The entries of a host's folder. */
#define LAB_HOME "home"
#define LAB_HOST_KEY "host_key"
#define LAB_PORT "port"
#define LAB_SSHD_LOG "sshd.log"

static inline char *lab_host_path(const struct lab_layout *layout, const struct host *host,
                                  const char *entry)
{
    return xformat("%s/%s/%s", layout->folder, host->name, entry);
}
