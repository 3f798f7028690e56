/* What each RDMA port of a host is for. That follows from where it sits, not from its state. */
#pragma once

#include "hardware/ports.h"

/* Each port is in one of the three lists. */
struct port_roles {
    struct rdma_ports rails;    /* the GPUs' own, working or not */
    struct rdma_ports unplaced; /* those that may carry a job, where the bus shows no rails */
    struct rdma_ports aside;    /* storage, front end, spares, and second views of one wire */
    size_t missing_adapters;    /* that the other GPUs' adapters lead one to expect */
    size_t ports_per_adapter;
    double gigabits; /* of a healthy rail; 0: unknown */
};

struct port_roles port_roles_of(const struct facts *facts);
void port_roles_release(struct port_roles *roles);

/* The rails, or else the unplaced ports. */
const struct rdma_ports *ports_for_jobs(const struct port_roles *roles);

/* Whether the port is behind a PCIe switch of this GPU. */
bool port_is_beside(const struct facts *facts, const struct rdma_port *port, int gpu);
