#include "plan/rdma.h"

#include <string.h>

#include "hardware/gids.h"
#include "hardware/peers.h"
#include "hardware/roles.h"
#include "ring.h"

/* One host, with the roles of its ports. */
struct member {
    const struct facts *facts;
    struct port_roles roles;
};

/* Of the host's ports for jobs, those of this layer that lack the least. */
static struct rdma_ports fit_ports(const struct member *host, enum link_layer layer)
{
    const struct rdma_ports *ports = ports_for_jobs(&host->roles);
    AUTO(rdma_ports) fittest = {0};
    int best = 1;
    for (size_t i = 0; i < ports->count; i++) {
        int fit = ports->items[i].layer == layer ? port_fitness(host->facts, &ports->items[i]) : 0;
        if (fit > best) {
            best = fit;
            free(TAKE(fittest).items);
        }
        if (fit == best)
            *APPEND(fittest.items, fittest.count) = ports->items[i];
    }
    return TAKE(fittest);
}

/* Many Ethernet cards can do RoCE, so one without an address, or with our login's, says little. */
static double weight_of(const struct facts *facts, const struct rdma_port *port)
{
    bool is_by_chance =
        port->layer == LINK_ROCE && (!port_has_address(facts, port) || port_has_login(facts, port));
    return port_obstacle(facts, port) != RDMA_CLEAR ? 0 : is_by_chance ? 1 : port->gigabits;
}

/* NCCL cannot join InfiniBand to RoCE, so all hosts take the one that clearly carries more. */
static enum link_layer main_layer(const struct member *hosts, size_t count)
{
    double gigabits[LINK_OTHER] = {0};
    for (size_t i = 0; i < count; i++)
        for (enum link_layer layer = 0; layer < LINK_OTHER; layer++) {
            AUTO(rdma_ports) ports = fit_ports(&hosts[i], layer);
            for (size_t j = 0; j < ports.count; j++)
                gigabits[layer] += weight_of(hosts[i].facts, &ports.items[j]);
        }
    return gigabits[LINK_ROCE] > 1.1 * gigabits[LINK_INFINIBAND] ? LINK_ROCE : LINK_INFINIBAND;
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

/* A host that has lost too many adapters to show its design follows its peers. */
static struct rdma_ports candidates(const struct member *host, const struct design *design)
{
    AUTO(rdma_ports) fit = fit_ports(host, design->layer);
    if (!fit.count)
        fit = fit_ports(host, design->layer == LINK_ROCE ? LINK_INFINIBAND : LINK_ROCE);
    AUTO(rdma_ports) kept = {0};
    for (size_t i = 0; i < fit.count; i++)
        if (host->roles.rails.count || !is_usual_storage(design, &fit.items[i]))
            *APPEND(kept.items, kept.count) = fit.items[i];
    return kept.count ? TAKE(kept) : TAKE(fit);
}

static struct design design_of(const struct member *hosts, size_t count)
{
    struct design design = {main_layer(hosts, count), .host_count = count};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < hosts[i].roles.aside.count; j++)
            host_groups_adopt(&design.storage, place_of(&hosts[i].roles.aside.items[j]), "");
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
static struct rdma_ports main_ports(const struct member *member, const struct design *design,
                                    const struct peers *peers, size_t host, const char *kept)
{
    struct rdma_ports ports = candidates(member, design);
    double rate = member->roles.rails.count ? 0 : main_rate(&ports);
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

/* With no port to name, NCCL must still be kept from those that are not for it. May be NULL. */
static char *list_without(const struct member *host)
{
    AUTO(rdma_ports) internal = ports_where(host->facts, is_internal);
    const struct rdma_ports *barred =
        rdma_needs_plugin(host->facts) ? &internal : &host->roles.aside;
    AUTO_FREE char *list = ports_list(barred);
    return barred->count ? xformat("^%s", list) : NULL;
}

static char *choose_hcas(const struct member *host, const struct rdma_ports *ports)
{
    if (fact_text(host->facts, "env/NCCL_IB_HCA"))
        return NULL;
    return ports->count && !rdma_needs_plugin(host->facts) ? ports_list(ports) : list_without(host);
}

void plan_rdma(const struct facts *const *facts, struct host_plan *const *plans, size_t count,
               bool is_part)
{
    AUTO_FREE struct member *hosts = xcalloc(count, sizeof(*hosts));
    for (size_t i = 0; i < count; i++)
        hosts[i] = (struct member){facts[i], port_roles_of(facts[i])};
    struct design design = design_of(hosts, count);
    struct rdma_ports *first_choices = xcalloc(count, sizeof(*first_choices));
    for (size_t i = 0; i < count; i++)
        first_choices[i] = main_ports(&hosts[i], &design, NULL, i, NULL);
    AUTO(peers) peers = peers_make(first_choices, count);
    bool is_ring = hosts_form_a_ring(facts, first_choices, count);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *earlier = TAKE(plans[i]->hcas);
        AUTO_FREE char *earlier_settings = TAKE(plans[i]->ring_settings);
        plan_set(&plans[i]->gid_index, NULL);
        AUTO(rdma_ports) ports =
            main_ports(&hosts[i], &design, &peers, i, is_part ? earlier : NULL);
        if (!rdma_disabled_by(facts[i])) {
            plans[i]->hcas = choose_hcas(&hosts[i], &ports);
            plans[i]->gid_index = choose_gid(facts[i], plans[i]->hcas);
            if (is_ring || (is_part && earlier_settings))
                plans[i]->ring_settings = ring_settings(facts[i], &ports);
        }
        port_roles_release(&hosts[i].roles);
    }
    host_groups_release(&design.storage);
}
