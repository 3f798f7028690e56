#include "hardware/roles.h"

#include <math.h>
#include <string.h>

#include "adapters.h"
#include "common/text.h"
#include "hardware/gpus.h"
#include "hardware/interfaces.h"
#include "hardware/machine.h"
#include "model/host_groups.h"

/* Azure's accelerated networking shows as a RoCE port, and carries no RDMA between machines. */
static bool is_accelerated_networking(const struct facts *facts, const struct rdma_port *port)
{
    return text_starts_with(port->device, "mlx5_an") ||
           (port->layer == LINK_ROCE && machine_is_azure(facts));
}

/* Of the ports on one wire the fittest stands for it, and of equals the parent or else the first.
 */
static bool is_second_view(const struct facts *facts, const struct rdma_ports *all,
                           const struct rdma_port *port)
{
    const char *wire = port_wire(facts, port);
    bool is_function = wire != port->pci;
    for (const struct rdma_port *other = all->items; wire && other < all->items + all->count;
         other++) {
        const char *others = port_wire(facts, other);
        bool is_parent = others == other->pci;
        if (!others || (!is_function && is_parent) || other->number != port->number ||
            strcmp(others, wire) != 0)
            continue;
        int lead = port_fitness(facts, other) - port_fitness(facts, port);
        if (lead > 0 || (lead == 0 && is_function && (is_parent || other < port)))
            return true;
    }
    return false;
}

static bool has_functions(const struct facts *facts, const struct rdma_ports *ports)
{
    for (size_t i = 0; i < ports->count; i++)
        if (port_wire(facts, &ports->items[i]) != ports->items[i].pci)
            return true;
    return false;
}

static struct rdma_ports ports_with_a_wire(const struct facts *facts, const struct rdma_ports *all)
{
    struct rdma_ports ports = {0};
    bool may_share = has_functions(facts, all);
    for (const struct rdma_port *port = all->items; port < all->items + all->count; port++)
        if (!port->is_internal && !is_accelerated_networking(facts, port) &&
            !(may_share && is_second_view(facts, all, port)))
            *APPEND(ports.items, ports.count) = *port;
    return ports;
}

/* A port that is down reports a rate that means nothing. */
static double highest_rate(const struct adapters *adapters)
{
    double rate = 0;
    for (const struct adapter *one = adapters->items; one < adapters->items + adapters->count;
         one++)
        for (size_t i = 0; one->is_rail && i < one->ports.count; i++)
            rate = fmax(rate, one->ports.items[i].is_active ? one->ports.items[i].gigabits : 0);
    return rate;
}

/* Nobody gives a spare port an address. */
static bool is_down_with_address(const struct facts *facts, const struct rdma_port *port)
{
    return !port->is_active && port->layer == LINK_ROCE && port->netdev &&
           (fact_text(facts, "net/%s/idle_ipv4", port->netdev) ||
            interface_address(facts, port->netdev));
}

static size_t cabled_ports(const struct facts *facts, const struct adapter *adapter, double rate)
{
    size_t count = 0;
    for (size_t i = 0; i < adapter->ports.count; i++) {
        const struct rdma_port *port = &adapter->ports.items[i];
        count += port_awaits_manager(facts, port) || is_down_with_address(facts, port) ||
                 (port->is_active && port->gigabits >= rate);
    }
    return count;
}

/* A second port that is cabled on few cards or none is a spare. So is a Spark's second socket. */
static size_t ports_per_adapter(const struct facts *facts, const struct adapters *adapters,
                                double rate)
{
    AUTO(host_groups) counts = {0};
    size_t installed = 0;
    for (size_t i = 0; i < adapters->count; i++) {
        const struct adapter *adapter = &adapters->items[i];
        size_t cabled = adapter->is_rail ? cabled_ports(facts, adapter, rate) : 0;
        host_groups_adopt(&counts, cabled ? xformat("%zu", cabled) : NULL, "");
        installed = adapter->is_rail && !installed ? adapter->ports.count : installed;
    }
    return gpu_is_gb10(facts) ? 1
           : counts.count     ? (size_t)host_groups_usual_number(&counts)
                              : installed;
}

static double promise_of(const struct facts *facts, const struct rdma_port *port)
{
    return 1e6 * (port_fitness(facts, port) + port_awaits_manager(facts, port)) +
           (port->is_active ? port->gigabits : is_down_with_address(facts, port));
}

/* Its likeliest ports, as many as the other adapters use, and any more that work as well. */
static void add_rails(const struct facts *facts, const struct adapter *adapter,
                      struct port_roles *roles)
{
    const struct rdma_ports *ports = &adapter->ports;
    for (size_t i = 0; i < ports->count; i++) {
        const struct rdma_port *port = &ports->items[i];
        size_t ahead = 0;
        for (size_t other = 0; other < ports->count; other++) {
            double lead = promise_of(facts, &ports->items[other]) - promise_of(facts, port);
            ahead += lead > 0 || (lead == 0 && other < i);
        }
        if (ahead < roles->ports_per_adapter ||
            (port->is_active && port_has_address(facts, port) && port->gigabits >= roles->gigabits))
            *APPEND(roles->rails.items, roles->rails.count) = *port;
    }
}

/* With no rail up, the adapter's PCIe link tells what it was built for. */
static double rate_by_link(const struct facts *facts, const struct port_roles *roles)
{
    enum {
        FASTEST = 800,
        SLOWEST = 25,
    };
    double most =
        8 * pci_payload(facts, roles->rails.items->pci) / (double)roles->ports_per_adapter;
    for (int rate = FASTEST; rate >= SLOWEST; rate /= 2)
        if (rate <= most)
            return rate;
    return 0;
}

/* Slow cards that happen to be near the GPUs are no rails beside a far faster network. */
static bool is_outclassed(const struct port_roles *roles, const struct rdma_ports *ports)
{
    double elsewhere = 0;
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].is_active && !ports_contain(&roles->rails, &ports->items[i]))
            elsewhere += ports->items[i].gigabits;
    return roles->gigabits > 0 && elsewhere > 2 * roles->gigabits * (double)roles->rails.count;
}

static struct port_roles find_rails(const struct facts *facts, const struct rdma_ports *ports)
{
    AUTO(adapters) adapters = adapters_of(facts, ports);
    AUTO(port_roles) roles = {.missing_adapters = adapters.missing,
                              .gigabits = highest_rate(&adapters)};
    roles.ports_per_adapter = ports_per_adapter(facts, &adapters, roles.gigabits);
    for (size_t i = 0; i < adapters.count; i++)
        if (adapters.items[i].is_rail)
            add_rails(facts, &adapters.items[i], &roles);
    if (roles.rails.count && roles.gigabits == 0)
        roles.gigabits = rate_by_link(facts, &roles);
    ports_sort(&roles.rails);
    return roles.rails.count && !is_outclassed(&roles, ports) ? TAKE(roles)
                                                              : (struct port_roles){0};
}

/* The login's port is the front end, where the host has far more bandwidth without it. */
static bool is_front_end(const struct facts *facts, const struct rdma_ports *ports,
                         const struct rdma_port *port)
{
    if (!port_has_login(facts, port))
        return false;
    double others = 0;
    for (const struct rdma_port *other = ports->items; other < ports->items + ports->count; other++)
        if (other != port && other->is_active && port_has_address(facts, other))
            others += other->gigabits;
    return others > 0 && others >= 2 * port->gigabits;
}

struct port_roles port_roles_of(const struct facts *facts)
{
    AUTO(rdma_ports) all = rdma_ports_all(facts);
    AUTO(rdma_ports) wired = ports_with_a_wire(facts, &all);
    struct port_roles roles = wired.count ? find_rails(facts, &wired) : (struct port_roles){0};
    for (size_t i = 0; i < wired.count && !roles.rails.count; i++)
        if (!is_front_end(facts, &wired, &wired.items[i]))
            *APPEND(roles.unplaced.items, roles.unplaced.count) = wired.items[i];
    for (size_t i = 0; i < all.count; i++)
        if (!ports_contain(ports_for_jobs(&roles), &all.items[i]))
            *APPEND(roles.aside.items, roles.aside.count) = all.items[i];
    return roles;
}

void port_roles_release(struct port_roles *roles)
{
    rdma_ports_release(&roles->rails);
    rdma_ports_release(&roles->unplaced);
    rdma_ports_release(&roles->aside);
}

const struct rdma_ports *ports_for_jobs(const struct port_roles *roles)
{
    return roles->rails.count ? &roles->rails : &roles->unplaced;
}

struct rdma_ports rdma_ports_active(const struct facts *facts)
{
    AUTO(port_roles) roles = port_roles_of(facts);
    const struct rdma_ports *ports = ports_for_jobs(&roles);
    struct rdma_ports active = {0};
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].is_active)
            *APPEND(active.items, active.count) = ports->items[i];
    return active;
}

bool port_is_beside(const struct facts *facts, const struct rdma_port *port, int gpu)
{
    return pci_distance(facts, fact_text(facts, "gpu/%d/pci", gpu), port->pci) <= PCI_PXB;
}
