#include "deploy/preflight.h"

#include <stdlib.h>

#include "base/console.h"
#include "checks/checks.h"
#include "common/units.h"
#include "model/verdict.h"
#include "private.h"

void preflight_gather(struct operation *operation, struct software *software,
                      enum probe_depth depth)
{
    survey_hosts(operation);
    network_choose(operation);
    software_foresee(software);
    rdma_choose(operation);
    probe_gpus(operation, depth);
}

static void mark_unfit(struct fleet *fleet, const struct finding *finding)
{
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        struct node *node = fleet_node(fleet, i);
        node->is_unfit |= !finding->hosts.count || finding_names_host(finding, node->host->name);
    }
}

void preflight_report(struct operation *operation, struct findings *found)
{
    for (size_t i = 0; i < found->count; i++) {
        if (found->items[i].severity == SEVERITY_ERROR && operation->force)
            found->items[i].severity = SEVERITY_WARNING;
        else if (found->items[i].severity == SEVERITY_ERROR)
            mark_unfit(operation->fleet, &found->items[i]);
    }
    findings_merge(operation->findings, found);
    findings_release(found);
}

/* `all` began as a copy of `earlier`, and has since gained findings and hosts at its ends. */
static struct findings additions(const struct findings *all, const struct findings *earlier)
{
    struct findings added = {0};
    for (size_t i = 0; i < all->count; i++) {
        struct finding part = all->items[i];
        size_t known = i < earlier->count ? earlier->items[i].hosts.count : 0;
        if (known)
            part.hosts = (struct string_list){part.hosts.items + known, part.hosts.count - known};
        if (i >= earlier->count || part.hosts.count)
            findings_copy(&added, &part);
    }
    return added;
}

struct checked_host *preflight_hosts(const struct operation *operation, size_t *count)
{
    const struct fleet *fleet = operation->fleet;
    struct checked_host *hosts = xcalloc(fleet_size(fleet), sizeof(*hosts));
    *count = 0;
    for (size_t i = 0; i < fleet_size(fleet); i++)
        if (node_is_usable(fleet_node(fleet, i)))
            hosts[(*count)++] = operation_checked_host(operation, fleet_node(fleet, i));
    return hosts;
}

void preflight_apply(struct operation *operation, void (*rules)(const struct check *))
{
    size_t count;
    struct checked_host *hosts = preflight_hosts(operation, &count);
    struct findings all = {0};
    struct check check = {operation->cluster, hosts, count, &all};
    findings_merge(&all, operation->findings);
    if (check.host_count)
        rules(&check);
    struct findings added = additions(&all, operation->findings);
    preflight_report(operation, &added);
    findings_release(&all);
    free(hosts);
}

size_t preflight_check_hosts(struct operation *operation, bool with_network_test)
{
    if (!fleet_usable_count(operation->fleet))
        return 0;
    console_phase_begin("check");
    size_t connections = with_network_test ? network_test(operation) : 0;
    preflight_apply(operation, check_hosts);
    preflight_apply(operation, check_rdma);
    struct verdict so_far = verdict_of(operation->findings, NULL, 0);
    char *tally = verdict_tally(&so_far);
    console_phase_end("networks, settings and systems: %s", tally);
    free(tally);
    return connections;
}

void preflight_check_software(struct operation *operation)
{
    preflight_apply(operation, check_programs);
    preflight_apply(operation, check_gpus);
    preflight_apply(operation, check_drift);
    /* Too long to be stored with every result. */
    for (size_t i = 0; i < fleet_size(operation->fleet); i++)
        fact_forget(&fleet_node(operation->fleet, i)->facts, "nccl/variables");
}
