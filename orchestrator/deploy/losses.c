#include "deploy/losses.h"

#include "fleet/task.h"

static bool ask(UNUSED struct node *node, struct buffer *arguments, UNUSED void *context)
{
    list_jobs_request_put(arguments, &(struct list_jobs_request){0});
    return true;
}

static void ignore(UNUSED struct node *node, UNUSED const struct buffer *output,
                   UNUSED void *context)
{
}

static size_t find_newly_lost(struct node *const *nodes, size_t count, struct node **lost)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->status == NODE_UNREACHABLE && nodes[i]->revisit == REVISIT_NONE)
            lost[found++] = nodes[i];
    return found;
}

static void blame(struct operation *operation, struct node *node, const char *load)
{
    findings_withdraw(operation->findings, FINDING_SSH_UNREACHABLE, node->host->name);
    node_fail(
        node, FINDING_HOST_DIED,
        "return it; once it is back, `sudo journalctl -k -b -1` and its BMC's log may say why",
        "the host died under load: %s %s",
        node->revisit == REVISIT_RESTARTED ? "it restarted" : "its connection was lost", load);
}

void losses_blame(struct operation *operation, struct node *const *loaded, size_t count,
                  const char *load)
{
    struct fleet *fleet = operation->fleet;
    AUTO_FREE struct node **lost = xcalloc(count, sizeof(*lost));
    if (!find_newly_lost(loaded, count, lost))
        return;
    /* A host that has failed is no witness, and an idle one's silence may not be noticed yet. */
    fleet_call(fleet,
               &(struct fleet_call){TASK_LIST_JOBS, "answer", ask, ignore, .may_fail = true});
    count = find_newly_lost(loaded, count, lost);
    fleet_revisit(fleet, lost, count);
    bool silence_is_death = count == 1 || fleet_usable_count(fleet);
    for (size_t i = 0; i < count; i++)
        silence_is_death |= lost[i]->revisit != REVISIT_SILENT;
    silence_is_death &= !fleet_signal(fleet);
    for (size_t i = 0; i < count; i++)
        if (lost[i]->revisit == REVISIT_RESTARTED ||
            (lost[i]->revisit == REVISIT_SILENT &&
             (silence_is_death || node_was_outlived(lost[i]))))
            blame(operation, lost[i], load);
}
