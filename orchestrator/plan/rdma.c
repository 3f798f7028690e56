#include "plan/rdma.h"

#include <string.h>

#include "hardware/gids.h"
#include "hardware/gpus.h"
#include "hardware/peers.h"

/* 0: NCCL cannot take it. Of a host's ports, only the fittest are considered. */
static int fitness(const struct facts *facts, const struct rdma_port *port)
{
    if (!port->is_active || port->is_internal || port->layer == LINK_OTHER)
        return 0;
    return 1 + 2 * (port_obstacle(facts, port) == RDMA_CLEAR) +
           (port->layer == LINK_INFINIBAND || gid_best(facts, port).address);
}

static struct rdma_ports fit_ports(const struct facts *facts, enum link_layer layer)
{
    struct rdma_ports ports = rdma_ports_all(facts);
    size_t kept = 0;
    int best = 1;
    for (size_t i = 0; i < ports.count; i++) {
        int fit = ports.items[i].layer == layer ? fitness(facts, &ports.items[i]) : 0;
        if (fit > best) {
            best = fit;
            kept = 0;
        }
        if (fit == best)
            ports.items[kept++] = ports.items[i];
    }
    ports.count = kept;
    return ports;
}

/* Many Ethernet cards can do RoCE, so one without an address, or with our login's, says little. */
static double weight_of(const struct facts *facts, const struct rdma_port *port)
{
    const char *address = gid_best(facts, port).address;
    bool is_by_chance =
        port->layer == LINK_ROCE &&
        (!address || (facts->ssh_address && strcmp(address, facts->ssh_address) == 0));
    return port_obstacle(facts, port) != RDMA_CLEAR ? 0 : is_by_chance ? 1 : port->gigabits;
}

/* NCCL cannot join InfiniBand to RoCE, so all hosts take the one that clearly carries more. */
static enum link_layer main_layer(const struct facts *const *hosts, size_t count)
{
    double gigabits[LINK_OTHER] = {0};
    for (size_t i = 0; i < count; i++)
        for (enum link_layer layer = 0; layer < LINK_OTHER; layer++) {
            AUTO(rdma_ports) ports = fit_ports(hosts[i], layer);
            for (size_t j = 0; j < ports.count; j++)
                gigabits[layer] += weight_of(hosts[i], &ports.items[j]);
        }
    return gigabits[LINK_ROCE] > 1.1 * gigabits[LINK_INFINIBAND] ? LINK_ROCE : LINK_INFINIBAND;
}

/* Also those that the driver has lost, or that a scheduler hides: their rails stay rails. */
static struct string_list gpus_on_the_bus(const struct facts *facts)
{
    AUTO(string_list) devices = fact_names(facts, "pci");
    struct string_list gpus = {0};
    for (int gpu = 0; gpu < gpu_count(facts); gpu++)
        string_list_add(&gpus, fact_text_or(facts, "", "gpu/%d/pci", gpu));
    for (size_t i = 0; i < devices.count; i++)
        if (fact_is(facts, "gpu", "pci/%s/kind", devices.items[i]) &&
            !string_list_contains(&gpus, devices.items[i]))
            string_list_add(&gpus, devices.items[i]);
    return gpus;
}

static bool share_a_switch(const struct facts *facts, const struct rdma_port *port, const char *gpu)
{
    return pci_distance(facts, gpu, port->pci) <= PCI_PXB;
}

static bool is_beside_any(const struct facts *facts, const struct rdma_port *port,
                          const struct string_list *gpus)
{
    for (size_t i = 0; i < gpus->count; i++)
        if (share_a_switch(facts, port, gpus->items[i]))
            return true;
    return false;
}

/* Ports that are down count too: a dead cable does not change how the host was built. */
static bool each_has_an_adapter(const struct facts *facts, const struct string_list *gpus,
                                enum link_layer layer)
{
    AUTO(rdma_ports) all = rdma_ports_all(facts);
    bool has_one = true;
    for (size_t gpu = 0; gpu < gpus->count && has_one; gpu++) {
        has_one = false;
        for (size_t i = 0; i < all.count && !has_one; i++)
            has_one = all.items[i].layer == layer &&
                      share_a_switch(facts, &all.items[i], gpus->items[gpu]);
    }
    return has_one;
}

/* What the hosts have in common. */
struct design {
    enum link_layer layer;
    struct host_groups storage; /* the places of the ports that hosts take for storage ports */
    size_t host_count;
};

/* Names shift when an adapter drops off the bus, and addresses do not. */
static char *place_of(const struct rdma_port *port)
{
    return xformat("%s %d", port->pci ? port->pci : "", port->number);
}

static bool is_usual_storage(const struct design *design, const struct rdma_port *port)
{
    AUTO_FREE char *place = place_of(port);
    size_t hosts = host_groups_count(&design->storage, place);
    return port->pci && 2 * hosts >= design->host_count;
}

/*
 * Where each GPU has an adapter behind its own PCIe switch, a few ports elsewhere are for storage.
 * A host that has lost an adapter follows its peers, or a storage port would hide the loss.
 */
static void drop_far_ports(const struct facts *facts, const struct design *design,
                           struct rdma_ports *ports)
{
    AUTO(string_list) gpus = gpus_on_the_bus(facts);
    bool has_rails = ports->count && each_has_an_adapter(facts, &gpus, ports->items->layer);
    AUTO(rdma_ports) kept = {0};
    for (size_t i = 0; i < ports->count; i++) {
        const struct rdma_port *port = &ports->items[i];
        if (is_beside_any(facts, port, &gpus) || (!has_rails && !is_usual_storage(design, port)))
            *APPEND(kept.items, kept.count) = *port;
    }
    if (kept.count && 2 * ports_gigabits(&kept) >= ports_gigabits(ports)) {
        rdma_ports_release(ports);
        *ports = TAKE(kept);
    }
}

static struct rdma_ports fit_ports_of_either(const struct facts *facts, enum link_layer layer)
{
    AUTO(rdma_ports) ports = fit_ports(facts, layer);
    return ports.count ? TAKE(ports)
                       : fit_ports(facts, layer == LINK_ROCE ? LINK_INFINIBAND : LINK_ROCE);
}

static struct rdma_ports candidates(const struct facts *facts, const struct design *design)
{
    struct rdma_ports ports = fit_ports_of_either(facts, design->layer);
    drop_far_ports(facts, design, &ports);
    return ports;
}

static struct design design_of(const struct facts *const *hosts, size_t count)
{
    const struct design without_peers = {main_layer(hosts, count), .host_count = count};
    struct design design = without_peers;
    for (size_t i = 0; i < count; i++) {
        AUTO(rdma_ports) fit = fit_ports_of_either(hosts[i], design.layer);
        AUTO(rdma_ports) kept = candidates(hosts[i], &without_peers);
        for (size_t j = 0; j < fit.count; j++)
            if (!ports_contain(&kept, &fit.items[j]))
                host_groups_adopt(&design.storage, place_of(&fit.items[j]), "");
    }
    return design;
}

/* The rate at which most is carried. Slower ports are for management or storage. */
static double main_rate(const struct rdma_ports *ports)
{
    double rate = 0;
    double most = 0;
    for (size_t i = 0; i < ports->count; i++) {
        double own = ports->items[i].gigabits;
        double sum = 0;
        for (size_t j = 0; j < ports->count; j++)
            sum += ports->items[j].gigabits == own ? own : 0;
        if (sum > most || (sum == most && own > rate)) {
            most = sum;
            rate = own;
        }
    }
    return rate;
}

/* A port that has merely come up slow keeps its rail: by its `peers`, or by the list `kept`. */
static struct rdma_ports main_ports(const struct facts *facts, const struct design *design,
                                    const struct peers *peers, size_t host, const char *kept)
{
    struct rdma_ports ports = candidates(facts, design);
    double rate = main_rate(&ports);
    size_t count = 0;
    for (size_t i = 0; i < ports.count; i++) {
        const struct rdma_port *port = &ports.items[i];
        if (port->gigabits >= rate || (peers && peers_miss(peers, host, port)) ||
            (kept && *kept == '=' && port_is_listed(port, kept)))
            ports.items[count++] = *port;
    }
    ports.count = count;
    return ports;
}

static char *choose_gid(const struct facts *facts, const char *hcas)
{
    AUTO(rdma_ports) ports = rdma_ports_all(facts);
    const char *list = fact_text(facts, "env/NCCL_IB_HCA");
    size_t count = 0;
    for (size_t i = 0; i < ports.count; i++)
        if (ports.items[i].is_active && port_is_listed(&ports.items[i], list ? list : hcas))
            ports.items[count++] = ports.items[i];
    ports.count = count;
    long long index = gid_common_index(facts, &ports);
    if (index < 0 || fact_text(facts, "env/NCCL_IB_GID_INDEX"))
        return NULL;
    /* A newer NCCL looks for itself, but among IPv4 addresses only unless it is told the family. */
    bool is_needed = nccl_needs_gid_index(facts) || (!gid_at(facts, ports.items, index).is_ipv4 &&
                                                     !fact_text(facts, "env/NCCL_IB_ADDR_FAMILY"));
    return is_needed ? xformat("%lld", index) : NULL;
}

static bool is_internal(UNUSED const struct facts *facts, const struct rdma_port *port)
{
    return port->is_internal;
}

/* Left to itself, NCCL would take ports that lead nowhere. Returns NULL if there is none. */
static char *list_without_internal(const struct facts *facts)
{
    AUTO(rdma_ports) ports = ports_where(facts, is_internal);
    AUTO_FREE char *list = ports_list(&ports);
    return ports.count ? xformat("^%s", list) : NULL;
}

void plan_rdma(const struct facts *const *hosts, struct host_plan *const *plans, size_t count,
               bool is_part)
{
    struct design design = design_of(hosts, count);
    struct rdma_ports *first_choices = xcalloc(count, sizeof(*first_choices));
    for (size_t i = 0; i < count; i++)
        first_choices[i] = main_ports(hosts[i], &design, NULL, i, NULL);
    AUTO(peers) peers = peers_make(first_choices, count);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *earlier = TAKE(plans[i]->hcas);
        plan_set(&plans[i]->gid_index, NULL);
        if (rdma_disabled_by(hosts[i]))
            continue;
        AUTO(rdma_ports) ports = main_ports(hosts[i], &design, &peers, i, is_part ? earlier : NULL);
        if (!fact_text(hosts[i], "env/NCCL_IB_HCA"))
            plans[i]->hcas = ports.count && !rdma_needs_plugin(hosts[i])
                                 ? ports_list(&ports)
                                 : list_without_internal(hosts[i]);
        plans[i]->gid_index = choose_gid(hosts[i], plans[i]->hcas);
    }
    host_groups_release(&design.storage);
}
