/* The lab's private network: a bridge beside the controller, and a veth pair to each host. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"
#include "config/cluster.h"

/* Whether this user may make all that here. It tries in a child, so this process is unchanged. */
bool lab_network_is_possible(void);

NEVER_NULL char *lab_network_host_address(size_t index);

/* The three steps, in order. The second runs in each host's namespaces. */
int lab_network_make_bridge(struct error *error);
int lab_network_make_interface(const struct cluster *cluster, size_t index, pid_t beside_bridge,
                               struct error *error);
int lab_network_connect_hosts(const struct cluster *cluster, struct error *error);

/* The absolute path of `name`, from PATH or an sbin folder, or NULL. */
char *lab_tool_find(const char *name);

/* Waits for what fork returned, and tells whether it exited with status 0. */
bool lab_child_succeeds(pid_t child);
