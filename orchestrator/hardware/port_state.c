/* How far a port is from carrying a job, and what else it carries. */
#include <string.h>

#include "hardware/gids.h"
#include "hardware/ports.h"

static bool is_same(const char *one, const char *other)
{
    return one && other && strcmp(one, other) == 0;
}

bool port_awaits_manager(const struct facts *facts, const struct rdma_port *port)
{
    const char *state = rdma_port_fact(facts, port, "state");
    return is_same(state, "INIT") || is_same(state, "ARMED");
}

bool port_has_address(const struct facts *facts, const struct rdma_port *port)
{
    return port->layer != LINK_ROCE || gid_best(facts, port).address;
}

int port_fitness(const struct facts *facts, const struct rdma_port *port)
{
    if (!port->is_active)
        return 0;
    return 1 + 2 * (port_obstacle(facts, port) == RDMA_CLEAR) + port_has_address(facts, port);
}

/* A VLAN shows only in the GID table. */
bool port_has_interface(const struct facts *facts, const struct rdma_port *port,
                        const char *interface)
{
    return is_same(port->netdev, interface) ||
           (!port->netdev && is_same(port->pci, fact_text(facts, "net/%s/pci", interface))) ||
           (port->layer == LINK_ROCE && is_same(gid_best(facts, port).netdev, interface));
}

bool port_has_login(const struct facts *facts, const struct rdma_port *port)
{
    for (size_t i = 0; i < facts->address_count; i++)
        if (is_same(facts->addresses[i].text, facts->ssh_address))
            return port_has_interface(facts, port, facts->addresses[i].interface);
    return port->layer == LINK_ROCE && is_same(gid_best(facts, port).address, facts->ssh_address);
}
