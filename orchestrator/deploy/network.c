/* Tries the planned networks in turn: the first host and each other connect, both ways. */
#include <stdlib.h>
#include <string.h>

#include "analysis/network.h"
#include "analysis/untrusted.h"
#include "common/clock.h"
#include "deploy/operation.h"
#include "fleet/task.h"
#include "report/console.h"

/* Room for two lost SYN packets. */
enum {
    CONNECT_MS = 4000
};

struct probe;

struct peer {
    struct probe *probe;
    struct node *node;
    struct task *listener;
    struct buffer port;
    char *token;
    char *inbound_failure;  /* why the first host did not reach it */
    char *outbound_failure; /* why it did not reach the first host */
};

struct probe {
    struct peer *peers;
    size_t count;
    struct peer **by_node;
    size_t starting;
    size_t listening;
    const struct network_plan *plan;
};

static void on_port(void *context, const char *data, size_t size)
{
    struct peer *peer = context;
    bool was_waiting = peer->port.size < 4;
    buffer_append_capped(&peer->port, data, size, 4);
    peer->probe->starting -= was_waiting && peer->port.size == 4;
    task_expect_silence(peer->listener, true);
}

static void on_listener_ended(void *context, int status, const char *cause)
{
    struct peer *peer = context;
    if (peer->port.size < 4) {
        peer->probe->starting--;
        task_blame(peer->node, "test the network", status, cause);
    }
    peer->listener = NULL;
    peer->probe->listening--;
}

static void start_listeners(struct fleet *fleet, struct probe *probe)
{
    static const struct task_events events = {.output = on_port, .ended = on_listener_ended};
    for (size_t i = 0; i < probe->count; i++) {
        struct peer *peer = &probe->peers[i];
        struct buffer arguments = {0};
        peer->token = xformat("nccl-orchestrate %zu %.6f", i, clock_seconds());
        wire_put_text(&arguments, peer->token);
        peer->listener = task_start(peer->node, TASK_LISTEN, &arguments, &events, peer);
        buffer_release(&arguments);
    }
    probe->starting = probe->listening = probe->count;
    fleet_wait_for_count(fleet, &probe->starting, probe->count);
}

static bool ask_connect(struct node *node, struct buffer *arguments, void *context)
{
    const struct probe *probe = context;
    if (!probe->by_node[node->index])
        return false;
    bool is_first = probe->by_node[node->index] == probe->peers;
    wire_put_u32(arguments, CONNECT_MS);
    for (size_t i = 0; i < (is_first ? probe->count : 1); i++) {
        wire_put_text(arguments, probe->plan->addresses[i]->text);
        wire_put_u32(arguments,
                     wire_get_u32(&(struct wire_reader){buffer_text(&probe->peers[i].port),
                                                        probe->peers[i].port.size, false}));
        wire_put_text(arguments, probe->peers[i].token);
    }
    return true;
}

static char *take_failure(struct wire_reader *reader)
{
    const char *text = wire_get_text(reader);
    return *text ? untrusted_to_line(text, 100) : NULL;
}

static void take_connections(struct node *node, const struct buffer *output, void *context)
{
    const struct probe *probe = context;
    struct peer *peer = probe->by_node[node->index];
    struct wire_reader reader = wire_read(output);
    if (peer != probe->peers)
        peer->outbound_failure = take_failure(&reader);
    for (size_t i = 0; i < probe->count && peer == probe->peers; i++)
        probe->peers[i].inbound_failure = take_failure(&reader);
}

static void forget_failures(struct probe *probe)
{
    for (size_t i = 0; i < probe->count; i++) {
        free(probe->peers[i].inbound_failure);
        free(probe->peers[i].outbound_failure);
        probe->peers[i].inbound_failure = probe->peers[i].outbound_failure = NULL;
    }
}

/* Returns the number of connections that failed. */
static size_t try_plan(struct fleet *fleet, struct probe *probe, const struct network_plan *plan)
{
    forget_failures(probe);
    probe->plan = plan;
    fleet_call(fleet, &(struct fleet_call){TASK_CONNECT, "test the network", ask_connect,
                                           take_connections, .context = probe});
    size_t failures = 0;
    for (size_t i = 0; i < probe->count; i++)
        if (node_is_usable(probe->peers[i].node))
            failures +=
                (size_t) !!probe->peers[i].inbound_failure + !!probe->peers[i].outbound_failure;
    return failures;
}

/* Asked only of hosts that were not reached: those of one machine rightly share its address. */
static bool blame_duplicates(const struct probe *probe)
{
    const struct address *const *addresses = probe->plan->addresses;
    bool found = false;
    for (size_t i = 0; i < probe->count; i++) {
        const struct peer *peer = &probe->peers[i];
        for (size_t other = 0; other < probe->count && peer->inbound_failure; other++) {
            if (other == i || addresses[other]->value != addresses[i]->value)
                continue;
            const size_t pair[] = {other, i};
            for (size_t side = 0; side < COUNT_OF(pair); side++)
                node_unfit(probe->peers[pair[side]].node, "address-duplicate",
                           "give each its own, or name another network in [cluster] interface",
                           "these hosts have the same address, %s", addresses[i]->text);
            found = true;
            break;
        }
    }
    return found;
}

static void blame(const struct probe *probe)
{
    static const char fix[] = "let the hosts connect to each other on all TCP ports, or name "
                              "another network in [cluster] interface";
    struct node *first = probe->peers[0].node;
    size_t others = probe->count - 1;
    size_t cannot_call = 0;
    size_t cannot_be_called = 0;
    for (size_t i = 1; i < probe->count; i++) {
        cannot_call += !!probe->peers[i].outbound_failure;
        cannot_be_called += !!probe->peers[i].inbound_failure;
    }
    /* What fails with every partner is the first host's fault. */
    bool first_is_shut = probe->peers[0].inbound_failure || (others && cannot_call == others);
    bool first_is_mute = others > 1 && cannot_be_called == others;
    if (first_is_shut)
        node_unfit(first, "network-blocked", fix, "it takes no connections on %s (%s)",
                   probe->plan->addresses[0]->interface,
                   probe->peers[0].inbound_failure ? probe->peers[0].inbound_failure
                                                   : probe->peers[1].outbound_failure);
    else if (first_is_mute)
        node_unfit(first, "network-blocked", fix, "it can connect to no other host on %s (%s)",
                   probe->plan->addresses[0]->interface, probe->peers[1].inbound_failure);
    for (size_t i = 1; i < probe->count; i++) {
        const struct peer *peer = &probe->peers[i];
        const char *interface = probe->plan->addresses[i]->interface;
        if (peer->inbound_failure && (!first_is_mute || first_is_shut))
            node_unfit(peer->node, "network-blocked", fix, "%s cannot connect to it on %s (%s)",
                       first->host->name, interface, peer->inbound_failure);
        else if (peer->outbound_failure && !first_is_shut)
            node_unfit(peer->node, "network-blocked", fix, "it cannot connect to %s on %s (%s)",
                       first->host->name, interface, peer->outbound_failure);
    }
}

static void adopt(struct operation *operation, const struct probe *probe)
{
    for (size_t i = 0; i < probe->count; i++) {
        const struct node *node = probe->peers[i].node;
        const struct address *address = probe->plan->addresses[i];
        char *subnet = address_subnet(address);
        state_set(operation->state, node->host->name, KNOWN_INTERFACE, address->interface);
        state_set(operation->state, node->host->name, KNOWN_ADDRESS, address->text);
        state_set(operation->state, node->host->name, KNOWN_SUBNET, subnet);
        state_set(operation->state, node->host->name, KNOWN_NCCL_INTERFACE,
                  node->facts.nccl_conf_sets_interface ? NULL : address->interface);
        console_note(VERBOSITY_VERBOSE, "%s: uses %s on %s", node->host->name, address->text,
                     address->interface);
        free(subnet);
    }
    char *subnet = address_subnet(probe->plan->addresses[0]);
    console_phase_end("%s, %s", probe->plan->addresses[0]->interface,
                      probe->plan->is_one_subnet ? subnet : "routed between subnets");
    free(subnet);
}

static void search(struct operation *operation, struct probe *probe,
                   const struct network_member *members)
{
    size_t plan_count;
    struct network_plan *plans = network_plans(members, probe->count, &plan_count);
    size_t best = 0;
    size_t fewest = SIZE_MAX;
    start_listeners(operation->fleet, probe);
    for (size_t i = 0; i < plan_count && fewest; i++) {
        size_t failures = try_plan(operation->fleet, probe, &plans[i]);
        best = failures < fewest ? i : best;
        fewest = failures < fewest ? failures : fewest;
    }
    if (fewest && probe->plan != &plans[best])
        try_plan(operation->fleet, probe, &plans[best]);
    if (node_is_usable(probe->peers[0].node) && !blame_duplicates(probe))
        blame(probe);
    adopt(operation, probe);
    for (size_t i = 0; i < probe->count; i++)
        if (probe->peers[i].listener)
            task_end_input(probe->peers[i].listener);
    fleet_wait_for_count(operation->fleet, &probe->listening, probe->count);
    network_plans_free(plans, plan_count);
}

static void refuse_interface(struct node *node)
{
    struct string_list present = {0};
    for (size_t i = 0; i < node->facts.address_count; i++)
        if (!string_list_contains(&present, node->facts.addresses[i].interface))
            string_list_add(&present, node->facts.addresses[i].interface);
    char *names = string_list_join(&present, ", ");
    node_unfit(node, "interface-missing",
               "correct `interface` in the cluster file, or leave it out",
               "no interface that is up, with an IPv4 address, matches %s (it has: %s)",
               node->host->interface ? node->host->interface : "any name", names);
    free(names);
    string_list_release(&present);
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
    struct probe probe = {.peers = xcalloc(size, sizeof(*probe.peers)),
                          .by_node = xcalloc(size, sizeof(*probe.by_node))};
    struct network_member *members = xcalloc(size, sizeof(*members));
    bool is_part = fleet_usable_count(operation->fleet) < operation->cluster->host_count;
    for (size_t i = 0; i < size; i++) {
        struct node *node = fleet_node(operation->fleet, i);
        if (!node_is_usable(node))
            continue;
        members[probe.count] = member_for(operation, node, is_part);
        if (!network_member_has_address(&members[probe.count])) {
            refuse_interface(node);
            continue;
        }
        probe.by_node[i] = &probe.peers[probe.count];
        probe.peers[probe.count++] = (struct peer){.probe = &probe, .node = node};
    }
    if (probe.count) {
        console_phase_begin("network");
        search(operation, &probe, members);
    }
    forget_failures(&probe);
    for (size_t i = 0; i < probe.count; i++) {
        buffer_release(&probe.peers[i].port);
        free(probe.peers[i].token);
    }
    free(members);
    free(probe.peers);
    free(probe.by_node);
}
