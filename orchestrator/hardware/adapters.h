/* A host's RDMA adapters, and which of them are the GPUs' own. */
#pragma once

#include "hardware/ports.h"

/* The ports of one card that are of one link layer. */
struct adapter {
    char *slot;   /* "0000:18:00" */
    char *branch; /* the root port above its PCIe switches, if a GPU is below that too; or NULL */
    char *make;   /* equal for cards that are built and set up alike */
    enum link_layer layer;
    struct rdma_ports ports;
    bool has_login;
    bool is_active;
    bool is_rail;
};

struct adapters {
    struct adapter *items;
    size_t count;
    size_t missing;
};

/* Of those of `ports` whose place on the bus is known. */
struct adapters adapters_of(const struct facts *facts, const struct rdma_ports *ports);
void adapters_release(struct adapters *adapters);

/* The PCI function whose wire the port uses: its own, or its SR-IOV parent's. May be NULL. */
const char *port_wire(const struct facts *facts, const struct rdma_port *port);
