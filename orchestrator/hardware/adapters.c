#include "adapters.h"

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "hardware/gpus.h"
#include "model/host_groups.h"

enum {
    FEWEST_TO_SHOW_A_DESIGN = 4, /* fewer adapters may match the GPUs by chance */
    GPUS_ON_A_BOARD = 8,
};

const char *port_wire(const struct facts *facts, const struct rdma_port *port)
{
    return port->pci ? fact_text_or(facts, port->pci, "pci/%s/parent", port->pci) : NULL;
}

/* The root port of a device that is behind a switch, or NULL. */
static char *branch_of(const struct facts *facts, const char *address)
{
    AUTO(string_list) path = pci_path(facts, address);
    return path.count > 3 ? xstrdup(path.items[1]) : NULL;
}

static bool is_in_slot(const char *address, const char *slot)
{
    return address && text_starts_with(address, slot) && address[strlen(slot)] == '.';
}

/* A storage card differs from a rail's in its board, or in having a second port for Ethernet. */
static char *make_of(const struct facts *facts, const struct rdma_ports *ports,
                     const struct rdma_port *port, const char *slot)
{
    size_t siblings = 0;
    for (size_t i = 0; i < ports->count; i++)
        siblings += is_in_slot(port_wire(facts, &ports->items[i]), slot);
    return xformat("%d %zu %s", port->layer, siblings,
                   fact_text_or(facts, "", "rdma/%s/board", port->device));
}

static struct adapter *adapter_for(const struct facts *facts, const struct rdma_ports *ports,
                                   const struct rdma_port *port, struct adapters *adapters)
{
    const char *wire = port_wire(facts, port);
    for (struct adapter *one = adapters->items; one < adapters->items + adapters->count; one++)
        if (one->layer == port->layer && is_in_slot(wire, one->slot))
            return one;
    struct adapter *adapter = APPEND(adapters->items, adapters->count);
    adapter->slot = xstrndup(wire, strcspn(wire, "."));
    adapter->branch = branch_of(facts, port->pci);
    adapter->make = make_of(facts, ports, port, adapter->slot);
    adapter->layer = port->layer;
    return adapter;
}

/* The GPUs on the bus, also those that the driver has lost or a scheduler hides. */
struct board {
    size_t gpus;
    struct host_groups branches; /* counts the GPUs below each */
};

static void board_release(struct board *board)
{
    host_groups_release(&board->branches);
}

static struct board board_of(const struct facts *facts)
{
    AUTO(string_list) gpus = gpus_on_the_bus(facts);
    struct board board = {.gpus = gpus.count};
    for (size_t i = 0; i < gpus.count; i++)
        host_groups_adopt(&board.branches, branch_of(facts, gpus.items[i]), "");
    return board;
}

static bool is_on(const struct adapter *adapter, const char *branch, enum link_layer layer)
{
    return adapter->branch && adapter->layer == layer && strcmp(adapter->branch, branch) == 0;
}

/* With a NULL `make`, of any. */
static size_t count_on(const struct adapters *adapters, const char *branch, enum link_layer layer,
                       const char *make)
{
    size_t count = 0;
    for (const struct adapter *one = adapters->items; one < adapters->items + adapters->count;
         one++)
        count += is_on(one, branch, layer) && (!make || strcmp(one->make, make) == 0);
    return count;
}

static size_t gpus_served(const struct adapters *adapters, const struct board *board,
                          enum link_layer layer)
{
    size_t gpus = 0;
    for (size_t i = 0; i < board->branches.count; i++)
        if (count_on(adapters, board->branches.groups[i].value, layer, NULL))
            gpus += board->branches.groups[i].hosts.count;
    return gpus;
}

static size_t active_count(const struct adapters *adapters, enum link_layer layer)
{
    size_t count = 0;
    for (const struct adapter *one = adapters->items; one < adapters->items + adapters->count;
         one++)
        count += one->branch && one->layer == layer && one->is_active && !one->has_login;
    return count;
}

/* The one that most GPUs have beside them. Where the cards have a port of each, the cabled one. */
static enum link_layer layer_beside_gpus(const struct adapters *adapters, const struct board *board)
{
    enum link_layer best = LINK_INFINIBAND;
    for (enum link_layer layer = LINK_ROCE; layer <= LINK_OTHER; layer++) {
        size_t own = gpus_served(adapters, board, layer);
        size_t most = gpus_served(adapters, board, best);
        if (own > most ||
            (own == most && active_count(adapters, layer) > active_count(adapters, best)))
            best = layer;
    }
    return best;
}

/* The make comes before the state, or a storage card would stand in for a rail that is down. */
static int likeness(const struct adapter *adapter, const char *make)
{
    return 4 * (strcmp(adapter->make, make) == 0) + 2 * !adapter->has_login + adapter->is_active;
}

/* Marks the `wanted` likeliest, and any more that nothing tells from a rail. Returns how many. */
static size_t fill_branch(struct adapters *adapters, const char *branch, enum link_layer layer,
                          const char *make, size_t wanted)
{
    enum {
        JUST_LIKE_A_RAIL = 7
    };
    size_t marked = 0;
    for (int level = JUST_LIKE_A_RAIL; level >= 0; level--) {
        for (struct adapter *one = adapters->items; one < adapters->items + adapters->count;
             one++) {
            if (!is_on(one, branch, layer) || likeness(one, make) != level)
                continue;
            one->is_rail = marked < wanted || level == JUST_LIKE_A_RAIL;
            marked += one->is_rail;
        }
    }
    return marked;
}

/* How many a branch usually has. Of two equally common numbers, the lower. */
static size_t usual_count(const struct adapters *adapters, const struct board *board,
                          enum link_layer layer, const char *make)
{
    AUTO(host_groups) counts = {0};
    for (size_t i = 0; i < board->branches.count; i++) {
        size_t count = count_on(adapters, board->branches.groups[i].value, layer, make);
        host_groups_adopt(&counts, count ? xformat("%zu", count) : NULL, "");
    }
    double usual = host_groups_usual_number(&counts);
    for (size_t i = 0; i < counts.count; i++)
        if (counts.groups[i].hosts.count == counts.groups[0].hosts.count)
            usual = fmin(usual, strtod(counts.groups[i].value, NULL));
    return (size_t)usual;
}

/* Where adapters share the GPUs' PCIe switches. Returns whether the host is built so. */
static bool mark_by_switch(struct adapters *adapters, const struct board *board)
{
    enum link_layer layer = layer_beside_gpus(adapters, board);
    AUTO(host_groups) makes = {0};
    size_t count = 0;
    for (const struct adapter *one = adapters->items; one < adapters->items + adapters->count;
         one++)
        if (one->branch && one->layer == layer) {
            host_groups_add(&makes, one->make, "");
            count++;
        }
    size_t served = gpus_served(adapters, board, layer);
    bool serves_most = 2 * served > board->gpus;
    if (!serves_most && !(2 * served == board->gpus && count >= FEWEST_TO_SHOW_A_DESIGN))
        return false;
    const char *make = host_groups_usual(&makes);
    size_t wanted = usual_count(adapters, board, layer, make);
    for (size_t i = 0; i < board->branches.count; i++) {
        size_t marked = fill_branch(adapters, board->branches.groups[i].value, layer, make, wanted);
        if (marked < wanted && serves_most && board->branches.count >= FEWEST_TO_SHOW_A_DESIGN)
            adapters->missing += wanted - marked;
    }
    return true;
}

/* On Grace machines it is the front end. Elsewhere it may be a rail's SuperNIC. */
static bool is_graces_bluefield(const struct facts *facts, const struct adapter *adapter)
{
    return gpu_is_coherent(facts, 0) &&
           text_starts_with(fact_text_or(facts, "", "rdma/%s/model", adapter->ports.items->device),
                            "MT416");
}

/* Its layer or its make; NULL for the front end. */
static char *kind_of(const struct facts *facts, const struct adapter *adapter, bool by_make)
{
    if (adapter->has_login || is_graces_bluefield(facts, adapter))
        return NULL;
    return by_make ? xstrdup(adapter->make) : xformat("%d", adapter->layer);
}

/* Marks the adapters of a kind of which there are just `wanted`, and returns whether there is one.
 */
static bool mark_kind(const struct facts *facts, struct adapters *adapters, bool by_make,
                      size_t wanted)
{
    AUTO(host_groups) kinds = {0};
    for (size_t i = 0; i < adapters->count; i++)
        host_groups_adopt(&kinds, kind_of(facts, &adapters->items[i], by_make), "");
    const char *usual = host_groups_usual(&kinds);
    if (!usual || host_groups_is_tied(&kinds) || host_groups_count(&kinds, usual) != wanted)
        return false;
    for (size_t i = 0; i < adapters->count; i++) {
        AUTO_FREE char *kind = kind_of(facts, &adapters->items[i], by_make);
        adapters->items[i].is_rail = kind && strcmp(kind, usual) == 0;
    }
    return true;
}

/* Where a hypervisor hides the switches, or there are none: one adapter for each GPU, or pair. */
static bool mark_by_number(const struct facts *facts, struct adapters *adapters, size_t gpus)
{
    for (size_t wanted = gpus; wanted >= FEWEST_TO_SHOW_A_DESIGN && 2 * wanted >= gpus; wanted /= 2)
        if (mark_kind(facts, adapters, false, wanted) || mark_kind(facts, adapters, true, wanted))
            return true;
    size_t fewest = gpu_is_coherent(facts, 0) ? FEWEST_TO_SHOW_A_DESIGN : GPUS_ON_A_BOARD;
    adapters->missing = gpus >= fewest && mark_kind(facts, adapters, false, gpus - 1);
    return adapters->missing;
}

/* InfiniBand is there for nothing else. */
static double grace_rank(const struct facts *facts, const struct adapter *adapter)
{
    double bandwidth = fmax(0, pci_bandwidth(facts, adapter->ports.items->pci));
    return is_graces_bluefield(facts, adapter) ? -1
                                               : bandwidth + (adapter->layer == LINK_INFINIBAND);
}

/* Any adapter is near a Grace's GPU, so the rails are those with the widest links. */
static void mark_beside_grace(const struct facts *facts, struct adapters *adapters)
{
    double best = 0;
    for (size_t i = 0; i < adapters->count; i++)
        best = fmax(best, grace_rank(facts, &adapters->items[i]));
    for (size_t i = 0; i < adapters->count; i++)
        adapters->items[i].is_rail =
            gpu_is_gb10(facts) || grace_rank(facts, &adapters->items[i]) == best;
}

struct adapters adapters_of(const struct facts *facts, const struct rdma_ports *ports)
{
    struct adapters adapters = {0};
    AUTO(board) board = board_of(facts);
    for (size_t i = 0; i < ports->count && board.gpus; i++) {
        const struct rdma_port *port = &ports->items[i];
        if (!port->pci)
            continue;
        struct adapter *adapter = adapter_for(facts, ports, port, &adapters);
        *APPEND(adapter->ports.items, adapter->ports.count) = *port;
        adapter->has_login |= port_has_login(facts, port);
        adapter->is_active |= port->is_active;
        if (adapter->branch && !host_groups_count(&board.branches, adapter->branch))
            free(TAKE(adapter->branch));
    }
    if (adapters.count && !mark_by_switch(&adapters, &board) &&
        !mark_by_number(facts, &adapters, board.gpus) && gpu_is_coherent(facts, 0))
        mark_beside_grace(facts, &adapters);
    return adapters;
}

void adapters_release(struct adapters *adapters)
{
    for (size_t i = 0; i < adapters->count; i++) {
        free(adapters->items[i].slot);
        free(adapters->items[i].branch);
        free(adapters->items[i].make);
        rdma_ports_release(&adapters->items[i].ports);
    }
    free(adapters->items);
}
