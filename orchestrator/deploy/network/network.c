/* Trying networks by connecting: to find the one for MPI, and to test all that ranks will use. */
#include <string.h>

#include "../private.h"
#include "base/console.h"
#include "checks/checks.h"
#include "listeners.h"
#include "plan/network.h"

enum {
    WITNESS_DISTANCES = 2,
    WITNESS_MS = 1500,
    TEST_DISTANCES = 32, /* up to 66 hosts, that is every pair */
};

/* The nodes that take part, each with a listener once all are added. */
struct trial {
    struct operation *operation;
    struct node **nodes;
    struct reach_member *members;
    size_t count;
    struct listeners *listeners;
};

static struct trial trial_make(struct operation *operation)
{
    size_t size = fleet_size(operation->fleet);
    return (struct trial){operation, xcalloc(size, sizeof(struct node *)),
                          .members = xcalloc(size, sizeof(struct reach_member))};
}

static void trial_add(struct trial *trial, struct node *node)
{
    trial->members[trial->count].host = node->host->name;
    trial->nodes[trial->count++] = node;
}

static void trial_release(struct trial *trial)
{
    if (trial->listeners)
        listeners_stop(trial->listeners);
    free(trial->members);
    free(trial->nodes);
}

static struct surveyed_host *surveyed(const struct trial *trial, size_t member)
{
    return &trial->operation->survey.hosts[host_position(trial->operation, trial->nodes[member])];
}

static void blame(const struct trial *trial, struct reach *reach, const char *setting,
                  enum severity severity)
{
    AUTO(findings) found = {0};
    AUTO_FREE bool *cut_off = xcalloc(trial->count, sizeof(*cut_off));
    reach_blame(reach, setting, severity, &found, cut_off);
    for (size_t i = 0; i < trial->count; i++)
        surveyed(trial, i)->is_cut_off |= cut_off[i];
    operation_report_unless_forced(trial->operation, &found);
}

static struct tried_network *add_tried_network(struct operation *operation)
{
    struct tried_network *tried =
        APPEND(operation->survey.networks, operation->survey.network_count);
    tried->addresses = xcalloc(operation->cluster->host_count, sizeof(*tried->addresses));
    return tried;
}

static void set_addresses(struct trial *trial, const struct address *const *addresses)
{
    for (size_t i = 0; i < trial->count; i++)
        trial->members[i].address = addresses[i];
}

/* The first host and each other connect, both ways. */
static struct reach try_network(struct trial *trial, const struct address *const *addresses)
{
    struct reach reach = {.members = trial->members, .member_count = trial->count};
    set_addresses(trial, addresses);
    reach_plan_star(&reach);
    listeners_try(trial->listeners, &reach, CONNECT_MS, false);
    struct tried_network *tried = add_tried_network(trial->operation);
    tried->failures = reach_failure_count(&reach);
    for (size_t i = 0; i < trial->count; i++)
        tried->addresses[host_position(trial->operation, trial->nodes[i])] = addresses[i];
    return reach;
}

static void announce(const struct trial *trial, const struct network_plan *network)
{
    for (size_t i = 0; i < trial->count; i++)
        console_note(VERBOSITY_VERBOSE, "%s: uses %s on %s", trial->members[i].host,
                     network->addresses[i]->text, network->addresses[i]->interface);
    AUTO_FREE char *subnet = address_subnet(network->addresses[0]);
    console_phase_end("%s, %s", network->addresses[0]->interface,
                      network->is_one_subnet ? subnet : "routed between subnets");
}

static void note_lost_twin(const struct trial *trial, const struct network_plan *chosen,
                           const struct network_plan *twin)
{
    for (size_t i = 0; i < trial->count; i++)
        findings_add(trial->operation->findings, SEVERITY_NOTE, FINDING_NETWORK_BLOCKED,
                     trial->members[i].host,
                     "look at its cables, switch and firewall; NCCL could use both",
                     "%s is as fast as %s, but is left out: some connections over it fail",
                     twin->addresses[i]->interface, chosen->addresses[i]->interface);
}

static void try_networks(struct trial *trial, const struct network_member *members)
{
    const struct survey *survey = &trial->operation->survey;
    size_t count;
    struct network_plan *candidates = network_plans(members, trial->count, &count);
    AUTO(reach) best = {0};
    AUTO_FREE bool *has_failed = xcalloc(count, sizeof(*has_failed));
    size_t chosen = 0;
    console_phase_begin("network");
    trial->listeners = listeners_start(trial->operation->fleet, trial->nodes, trial->count);
    for (size_t i = 0; i < count; i++) {
        if (i && !reach_failure_count(&best) &&
            !network_plans_are_twins(members, trial->count, &candidates[chosen], &candidates[i]))
            continue;
        AUTO(reach) reach = try_network(trial, candidates[i].addresses);
        has_failed[i] = reach_failure_count(&reach);
        if (survey_best_network(survey) == &survey->networks[survey->network_count - 1]) {
            reach_release(&best);
            best = TAKE(reach);
            chosen = i;
        }
    }
    for (size_t i = 0; i < count && !has_failed[chosen]; i++)
        if (has_failed[i] &&
            network_plans_are_twins(members, trial->count, &candidates[chosen], &candidates[i]))
            note_lost_twin(trial, &candidates[chosen], &candidates[i]);
    /* The first host alone cannot tell whose fault a failure is, so the others try each other. */
    if (reach_failure_count(&best)) {
        set_addresses(trial, candidates[chosen].addresses);
        reach_plan_mesh(&best, WITNESS_DISTANCES);
        listeners_try(trial->listeners, &best, WITNESS_MS, false);
        best.only_for_mpirun = true;
        blame(trial, &best, NULL, SEVERITY_ERROR);
    }
    announce(trial, &candidates[chosen]);
    network_plans_free(candidates, count);
}

static void refuse_interface(struct node *node)
{
    AUTO_FREE char *names = interface_names(node->facts);
    node_unfit(node, FINDING_INTERFACE_MISSING,
               "correct `interface` in the cluster file, or leave it out",
               "no interface that is up, with an IPv4 address, matches %s (it has: %s)",
               node->host->interface ? node->host->interface : "any name", names);
}

static struct network_member member_for(const struct node *node, bool is_part)
{
    /* A part of the cluster might prefer another network than the whole did. */
    struct network_member as_before = {node->facts, node->plan->subnet};
    if (is_part && !node->host->interface && network_member_has_address(&as_before))
        return as_before;
    return (struct network_member){node->facts, node->host->interface};
}

void network_choose(struct operation *operation)
{
    AUTO(trial) trial = trial_make(operation);
    AUTO_FREE struct network_member *members =
        xcalloc(fleet_size(operation->fleet), sizeof(*members));
    bool is_part = fleet_usable_count(operation->fleet) < operation->cluster->host_count;
    FOR_EACH_USABLE (node, operation->fleet) {
        members[trial.count] = member_for(node, is_part);
        if (network_member_has_address(&members[trial.count]))
            trial_add(&trial, node);
        else
            refuse_interface(node);
    }
    if (trial.count)
        try_networks(&trial, members);
    else
        add_tried_network(operation);
    operation_plan(operation);
}

static size_t test_network(struct trial *trial, const char *setting, bool is_vital)
{
    AUTO(reach) reach = {.members = trial->members, .member_count = trial->count};
    for (size_t i = 0; i < trial->count; i++) {
        struct reach_member *member = &trial->members[i];
        if (surveyed(trial, i)->is_cut_off)
            member->address = NULL;
        if (member->address)
            member->mtu =
                fact_number(trial->nodes[i]->facts, "net/%s/mtu", member->address->interface);
    }
    reach_plan_star(&reach);
    reach_plan_mesh(&reach, TEST_DISTANCES);
    listeners_try(trial->listeners, &reach, CONNECT_MS, true);
    blame(trial, &reach, setting, is_vital ? SEVERITY_ERROR : SEVERITY_WARNING);
    size_t connections = 0;
    for (size_t i = 0; i < reach.attempt_count; i++)
        connections += reach.attempts[i].was_made;
    return connections;
}

size_t network_test(struct operation *operation)
{
    AUTO(trial) trial = trial_make(operation);
    AUTO_FREE struct checked_host *hosts = xcalloc(fleet_size(operation->fleet), sizeof(*hosts));
    const struct tried_network *chosen = survey_best_network(&operation->survey);
    FOR_EACH_USABLE (node, operation->fleet) {
        hosts[trial.count] = node_checked(node);
        trial.members[trial.count].address = chosen->addresses[host_position(operation, node)];
        trial_add(&trial, node);
    }
    size_t count;
    struct named_network *named = named_networks(
        &(struct check){.cluster = operation->cluster, .hosts = hosts, .host_count = trial.count},
        &count);
    trial.listeners = listeners_start(operation->fleet, trial.nodes, trial.count);
    size_t connections = test_network(&trial, NULL, true);
    for (size_t i = 0; i < count; i++) {
        set_addresses(&trial, named[i].addresses);
        connections += test_network(&trial, named[i].user, named[i].is_vital);
    }
    named_networks_free(named, count);
    return connections;
}
