/* Tries the planned networks in turn: the first host and each other connect, both ways. */
#include <stdlib.h>
#include <string.h>

#include "../private.h"
#include "base/console.h"
#include "hardware/settings.h"
#include "listeners.h"
#include "plan/network.h"

enum {
    WITNESS_DISTANCES = 2,
    WITNESS_MS = 1500,
};

struct search {
    struct operation *operation;
    struct node **nodes;
    struct network_member *members;
    size_t count;
};

static void adopt(const struct search *search, const struct network_plan *plan)
{
    struct state *state = search->operation->state;
    for (size_t i = 0; i < search->count; i++) {
        const struct node *node = search->nodes[i];
        const struct address *address = plan->addresses[i];
        char *subnet = address_subnet(address);
        state_set(state, node->host->name, KNOWN_INTERFACE, address->interface);
        state_set(state, node->host->name, KNOWN_ADDRESS, address->text);
        state_set(state, node->host->name, KNOWN_SUBNET, subnet);
        state_set(state, node->host->name, KNOWN_NCCL_INTERFACE,
                  setting_origin(&node->facts, "NCCL_SOCKET_IFNAME") ? NULL : address->interface);
        console_note(VERBOSITY_VERBOSE, "%s: uses %s on %s", node->host->name, address->text,
                     address->interface);
        free(subnet);
    }
    char *subnet = address_subnet(plan->addresses[0]);
    console_phase_end("%s, %s", plan->addresses[0]->interface,
                      plan->is_one_subnet ? subnet : "routed between subnets");
    free(subnet);
}

static void set_members(const struct search *search, const struct network_plan *plan,
                        struct reach_member *members)
{
    for (size_t i = 0; i < search->count; i++)
        members[i] = (struct reach_member){.host = search->nodes[i]->host->name,
                                           .address = plan->addresses[i]};
}

/* The first host alone cannot tell whose fault a failure is, so the others try each other. */
static void blame(const struct search *search, struct listeners *listeners, struct reach *reach)
{
    struct findings found = {0};
    reach_plan_mesh(reach, WITNESS_DISTANCES);
    listeners_try(listeners, reach, WITNESS_MS, false);
    reach->only_for_mpirun = true;
    reach_blame(reach, NULL, SEVERITY_ERROR, &found);
    preflight_report(search->operation, &found);
}

static void try_plans(const struct search *search)
{
    size_t plan_count;
    struct network_plan *plans = network_plans(search->members, search->count, &plan_count);
    struct reach_member *members = xcalloc(search->count, sizeof(*members));
    struct listeners *listeners =
        listeners_start(search->operation->fleet, search->nodes, search->count);
    struct reach best = {0};
    size_t chosen = 0;
    for (size_t i = 0; i < plan_count && (i == 0 || reach_failure_count(&best)); i++) {
        struct reach reach = {.members = members, .member_count = search->count};
        set_members(search, &plans[i], members);
        reach_plan_star(&reach);
        listeners_try(listeners, &reach, CONNECT_MS, false);
        bool is_better = i == 0 || reach_failure_count(&reach) < reach_failure_count(&best);
        reach_release(is_better ? &best : &reach);
        best = is_better ? reach : best;
        chosen = is_better ? i : chosen;
    }
    set_members(search, &plans[chosen], members);
    if (reach_failure_count(&best))
        blame(search, listeners, &best);
    adopt(search, &plans[chosen]);
    listeners_stop(listeners);
    reach_release(&best);
    free(members);
    network_plans_free(plans, plan_count);
}

static void refuse_interface(struct operation *operation, struct node *node)
{
    char *names = interface_names(&node->facts);
    node_unfit(node, FINDING_INTERFACE_MISSING,
               "correct `interface` in the cluster file, or leave it out",
               "no interface that is up, with an IPv4 address, matches %s (it has: %s)",
               node->host->interface ? node->host->interface : "any name", names);
    if (operation->only_looks)
        state_set(operation->state, node->host->name, KNOWN_INTERFACE, NULL);
    free(names);
}

static struct network_member member_for(const struct operation *operation, const struct node *node,
                                        bool is_part)
{
    /* A part of the cluster might prefer another network than the whole did. */
    struct network_member as_before = {&node->facts,
                                       state_get(operation->state, node->host->name, KNOWN_SUBNET)};
    if (is_part && !node->host->interface && network_member_has_address(&as_before))
        return as_before;
    return (struct network_member){&node->facts, node->host->interface};
}

void network_choose(struct operation *operation)
{
    size_t size = fleet_size(operation->fleet);
    struct search search = {operation, xcalloc(size, sizeof(*search.nodes)),
                            xcalloc(size, sizeof(*search.members)), 0};
    bool is_part = fleet_usable_count(operation->fleet) < operation->cluster->host_count;
    for (size_t i = 0; i < size; i++) {
        struct node *node = fleet_node(operation->fleet, i);
        if (!node_is_usable(node))
            continue;
        search.members[search.count] = member_for(operation, node, is_part);
        if (network_member_has_address(&search.members[search.count]))
            search.nodes[search.count++] = node;
        else
            refuse_interface(operation, node);
    }
    if (search.count) {
        console_phase_begin("network");
        try_plans(&search);
    }
    operation_load_plans(operation);
    free(search.members);
    free(search.nodes);
}
