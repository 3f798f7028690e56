#include "plan/rails.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/name_table.h"
#include "hardware/gids.h"
#include "hardware/ports.h"
#include "hardware/settings.h"
#include "ring.h"

struct namesakes {
    struct rail_end *ends;
    size_t count;
    bool share_a_subnet;
};

struct sorting {
    struct rdma_ports model;     /* the ports in use on the host that has the most */
    struct rdma_ports model_all; /* with its others */
    struct name_table by_key;
    struct namesakes *rails;
    size_t rail_count;
};

static int compare_places(const void *left, const void *right)
{
    const struct rdma_port *one = left;
    const struct rdma_port *other = right;
    int order = one->pci && other->pci ? strcmp(one->pci, other->pci) : !one->pci - !other->pci;
    order = order ? order : strverscmp(one->device, other->device);
    return order ? order : one->number - other->number;
}

/* In the order of the bus. A plug-in's fabric has no reliable connections to try. */
static struct rdma_ports ports_to_test(const struct facts *facts)
{
    struct rdma_ports ports = rdma_ports_used(facts);
    if (rdma_needs_plugin(facts))
        ports.count = 0;
    if (ports.count)
        qsort(ports.items, ports.count, sizeof(*ports.items), compare_places);
    return ports;
}

typedef bool likeness_f(const struct rdma_port *one, const struct rdma_port *other);

static bool has_same_address(const struct rdma_port *one, const struct rdma_port *other)
{
    return one->pci && other->pci && strcmp(one->pci, other->pci) == 0 &&
           one->number == other->number;
}

static bool has_same_name(const struct rdma_port *one, const struct rdma_port *other)
{
    return strcmp(one->device, other->device) == 0 && one->number == other->number;
}

static const struct rdma_port *find_like(const struct rdma_ports *ports,
                                         const struct rdma_port *port, likeness_f *is_like)
{
    for (size_t i = 0; i < ports->count; i++)
        if (is_like(&ports->items[i], port))
            return &ports->items[i];
    return NULL;
}

/*
 * What matches each of these ports with one of the model's, or NULL. Addresses come first, since
 * names shift when an adapter drops off the bus.
 */
static likeness_f *likeness_to_model(const struct sorting *sorting, const struct rdma_ports *ports)
{
    static likeness_f *const ways[] = {has_same_address, has_same_name};
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        size_t matched = 0;
        size_t in_use = 0;
        for (size_t i = 0; i < ports->count; i++) {
            matched += find_like(&sorting->model_all, &ports->items[i], ways[way]) != NULL;
            in_use += find_like(&sorting->model, &ports->items[i], ways[way]) != NULL;
        }
        if (matched == ports->count && in_use)
            return ways[way];
    }
    return NULL;
}

static bool pairs_by_subnet(const struct facts *facts)
{
    return nccl_number(facts, "NCCL_IB_SUBNET_AWARE_ROUTING",
                       fact_is(facts, "1", FACT_CHOSEN_ROUTING));
}

/* NULL unless NCCL pairs this port by its subnet. */
static char *subnet_key(const struct facts *facts, const struct rdma_port *port)
{
    struct gid gid = gid_in_use(facts, port);
    const char *chosen = fact_text(facts, FACT_CHOSEN_PREFIX);
    long long bits =
        nccl_number(facts, SUBNET_PREFIX, chosen ? strtoll(chosen, NULL, 10) : NCCLS_PREFIX_LENGTH);
    struct in_addr address;
    if (!pairs_by_subnet(facts) || !gid.is_ipv4 || bits < 1 || bits > 32 ||
        inet_pton(AF_INET, gid.address, &address) != 1)
        return NULL;
    return xformat("subnet %x", ntohl(address.s_addr) >> (32 - bits));
}

/* A host that is built unlike the model is matched with it in the order of the bus. */
static char *place_key(const struct sorting *sorting, const struct rdma_ports *ports, size_t index,
                       likeness_f *is_like)
{
    const struct rdma_port *port = &ports->items[index];
    const struct rdma_port *namesake =
        is_like ? find_like(&sorting->model_all, port, is_like) : &sorting->model.items[index];
    return xformat("%s %s", link_layer_name(port->layer), port_name(namesake).text);
}

static struct namesakes *rail_named(struct sorting *sorting, const char *key)
{
    size_t index = sorting->rail_count;
    if (name_table_add(&sorting->by_key, key, &index))
        return APPEND(sorting->rails, sorting->rail_count);
    return &sorting->rails[index];
}

static void sort_ports(struct sorting *sorting, const struct facts *facts, size_t host)
{
    AUTO(rdma_ports) ports = ports_to_test(facts);
    likeness_f *is_like = likeness_to_model(sorting, &ports);
    for (size_t i = 0; i < ports.count; i++) {
        const struct rdma_port *port = &ports.items[i];
        /* An empty GID has its finding, and would only make the port's peers look bad. */
        if (port->layer == LINK_ROCE && !gid_in_use(facts, port).address)
            continue;
        AUTO_FREE char *subnet = subnet_key(facts, port);
        AUTO_FREE char *place = place_key(sorting, &ports, i, is_like);
        struct namesakes *rail = rail_named(sorting, subnet ? subnet : place);
        rail->share_a_subnet = subnet;
        *APPEND(rail->ends, rail->count) = (struct rail_end){host, *port};
    }
}

static void choose_model(struct sorting *sorting, const struct checked_host *hosts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO(rdma_ports) ports = ports_to_test(hosts[i].facts);
        if (ports.count <= sorting->model.count)
            continue;
        rdma_ports_release(&sorting->model);
        rdma_ports_release(&sorting->model_all);
        sorting->model = TAKE(ports);
        sorting->model_all = rdma_ports_all(hosts[i].facts);
    }
}

/*
 * The next host is a ring's neighbour, the one after it tells which end of a bad link is at fault,
 * and the farthest is likely to be beyond a spine.
 */
static void link_namesakes(struct rail_plan *plan, const struct namesakes *rail)
{
    const size_t farthest = rail->count / 2;
    const size_t distances[] = {1, 2, farthest > 2 ? farthest : rail->count};
    size_t earlier = plan->link_count;
    for (size_t i = 0; i < COUNT_OF(distances) && distances[i] <= farthest; i++) {
        size_t starts = 2 * distances[i] == rail->count ? distances[i] : rail->count;
        for (size_t from = 0; from < starts; from++) {
            size_t to = from + distances[i];
            struct rail_link link = {
                {rail->ends[from], rail->ends[to < rail->count ? to : to - rail->count]}};
            if (link.ends[0].host != link.ends[1].host)
                *APPEND(plan->links, plan->link_count) = link;
        }
    }
    plan->rail_count += plan->link_count > earlier;
    for (size_t i = 0; i < rail->count && rail->share_a_subnet && plan->link_count == earlier; i++)
        *APPEND(plan->strays, plan->stray_count) = rail->ends[i];
}

struct rail_plan rail_plan_make(const struct checked_host *hosts, size_t count)
{
    struct rail_plan plan = {0};
    struct sorting sorting = {0};
    choose_model(&sorting, hosts, count);
    for (size_t i = 0; i < count && sorting.model.count; i++)
        sort_ports(&sorting, hosts[i].facts, i);
    for (size_t i = 0; i < sorting.rail_count; i++) {
        link_namesakes(&plan, &sorting.rails[i]);
        free(sorting.rails[i].ends);
    }
    free(sorting.rails);
    name_table_release(&sorting.by_key, NULL);
    rdma_ports_release(&sorting.model);
    rdma_ports_release(&sorting.model_all);
    return plan;
}

void rail_plan_release(struct rail_plan *plan)
{
    free(plan->links);
    free(plan->strays);
}
