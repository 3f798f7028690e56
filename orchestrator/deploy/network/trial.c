/* The active test of the networks that MPI and NCCL will use. */
#include <stdlib.h>
#include <string.h>

#include "../private.h"
#include "checks/checks.h"
#include "hardware/settings.h"
#include "listeners.h"

/* Up to 66 hosts, that is every pair. */
enum {
    DISTANCES = 32
};

struct test {
    struct operation *operation;
    struct listeners *listeners;
    const struct checked_host *hosts;
    struct reach_member *members;
    size_t count;
    size_t connections;
};

static bool is_cut_off(const struct findings *findings, const char *host)
{
    return findings_include(findings, FINDING_NETWORK_BLOCKED, host) ||
           findings_include(findings, FINDING_ADDRESS_DUPLICATE, host);
}

static void test_network(struct test *test, const char *setting, bool is_vital)
{
    struct reach reach = {.members = test->members, .member_count = test->count};
    struct findings found = {0};
    for (size_t i = 0; i < test->count; i++) {
        struct reach_member *member = &test->members[i];
        if (is_cut_off(test->operation->findings, member->host))
            member->address = NULL;
        if (member->address)
            member->mtu =
                fact_number(test->hosts[i].facts, "net/%s/mtu", member->address->interface);
    }
    reach_plan_star(&reach);
    reach_plan_mesh(&reach, DISTANCES);
    listeners_try(test->listeners, &reach, CONNECT_MS, true);
    reach_blame(&reach, setting, is_vital ? SEVERITY_ERROR : SEVERITY_WARNING, &found);
    preflight_report(test->operation, &found);
    for (size_t i = 0; i < reach.attempt_count; i++)
        test->connections += reach.attempts[i].was_made;
    reach_release(&reach);
}

static const struct address *chosen_address(const struct operation *operation,
                                            const struct checked_host *host)
{
    const char *text = state_get(operation->state, host->name, KNOWN_ADDRESS);
    for (size_t i = 0; i < host->facts->address_count && text && host->interface; i++)
        if (strcmp(host->facts->addresses[i].text, text) == 0)
            return &host->facts->addresses[i];
    return NULL;
}

size_t network_test(struct operation *operation)
{
    struct node **nodes = xcalloc(fleet_size(operation->fleet), sizeof(*nodes));
    struct checked_host *hosts = xcalloc(fleet_size(operation->fleet), sizeof(*hosts));
    struct test test = {operation, .hosts = hosts,
                        .members = xcalloc(fleet_size(operation->fleet), sizeof(*test.members))};
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        struct node *node = fleet_node(operation->fleet, i);
        if (!node_is_usable(node))
            continue;
        nodes[test.count] = node;
        hosts[test.count] = operation_checked_host(operation, node);
        test.members[test.count] = (struct reach_member){
            .host = node->host->name, .address = chosen_address(operation, &hosts[test.count])};
        test.count++;
    }
    size_t network_count;
    struct named_network *networks = named_networks(
        &(struct check){.cluster = operation->cluster, .hosts = hosts, .host_count = test.count},
        &network_count);
    test.listeners = listeners_start(operation->fleet, nodes, test.count);
    test_network(&test, NULL, true);
    for (size_t network = 0; network < network_count; network++) {
        for (size_t i = 0; i < test.count; i++)
            test.members[i].address = networks[network].addresses[i];
        test_network(&test, networks[network].user, networks[network].is_vital);
    }
    listeners_stop(test.listeners);
    named_networks_free(networks, network_count);
    free(test.members);
    free(hosts);
    free(nodes);
    return test.connections;
}
