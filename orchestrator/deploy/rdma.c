/* Remembering each host's HCAs and GID index, so that `exec` has them without looking again. */
#include "hardware/rdma.h"

#include <stdlib.h>

#include "base/console.h"
#include "common/hostlist.h"
#include "deploy/hardware.h"
#include "model/host_groups.h"
#include "private.h"

enum {
    MAX_LINES = 4
};

static const struct {
    const char *variable;
    const char *fact;
    const char *known;
} choices[] = {
    {"NCCL_IB_HCA", FACT_CHOSEN_HCAS, "hcas"},
    {"NCCL_IB_GID_INDEX", FACT_CHOSEN_GID, "gid_index"},
};

static void announce(const struct host_groups *summaries, size_t host_count)
{
    for (size_t i = 0; i < summaries->count && i < MAX_LINES; i++) {
        const struct host_groups_group *group = &summaries->groups[i];
        char *hosts = hostlist_fold(&group->hosts);
        console_phase_begin("rdma");
        if (group->hosts.count == host_count)
            console_phase_end("%s", group->value);
        else if (i + 1 < MAX_LINES || summaries->count == MAX_LINES)
            console_phase_end("%s on %s", group->value, hosts);
        else
            console_phase_end("%zu more choices, which `info` lists", summaries->count - i);
        free(hosts);
    }
}

void rdma_choose(struct operation *operation)
{
    const struct fleet *fleet = operation->fleet;
    struct facts **facts = xcalloc(fleet_size(fleet), sizeof(*facts));
    size_t count = 0;
    for (size_t i = 0; i < fleet_size(fleet); i++)
        if (node_is_usable(fleet_node(fleet, i)))
            facts[count++] = &fleet_node(fleet, i)->facts;
    rdma_discover(facts, count);
    free(facts);

    struct host_groups summaries = {0};
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        const struct node *node = fleet_node(fleet, i);
        if (!node_is_usable(node))
            continue;
        for (size_t j = 0; j < COUNT_OF(choices); j++)
            state_set(operation->state, node->host->name, choices[j].known,
                      fact_text(&node->facts, "%s", choices[j].fact));
        host_groups_adopt(&summaries, rdma_summary(&node->facts), node->host->name);
    }
    operation_load_plans(operation);
    announce(&summaries, count);
    host_groups_release(&summaries);
}
