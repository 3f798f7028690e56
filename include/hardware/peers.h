/* The hosts' chosen ports side by side, to tell a port that a host misses from a spare one. */
#pragma once

#include "hardware/ports.h"
#include "model/host_groups.h"

struct peers {
    struct rdma_ports *ports; /* by host */
    size_t host_count;
    size_t with_ports;
    double most_gigabits; /* of any one host */
    struct host_groups names;
};

/* Takes over `ports`, which has an item for each host. */
struct peers peers_make(struct rdma_ports *ports, size_t host_count);

/* Whether the host has less than another, and not this port, which half the hosts or more use. */
bool peers_miss(const struct peers *peers, size_t host, const struct rdma_port *port);

void peers_release(struct peers *peers);
