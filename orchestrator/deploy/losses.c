#include "deploy/losses.h"

#include "fleet/task.h"

size_t losses_count(const struct fleet *fleet)
{
    size_t count = 0;
    FOR_EACH_NODE (node, fleet)
        count += node->status == NODE_UNREACHABLE;
    return count;
}

static bool ask(UNUSED struct node *node, struct buffer *arguments, UNUSED void *context)
{
    list_jobs_request_put(arguments, &(struct list_jobs_request){0});
    return true;
}

static void ignore(UNUSED struct node *node, UNUSED const struct buffer *output,
                   UNUSED void *context)
{
}

/* A host that has failed is no witness, and an idle one's silence may not have been noticed yet. */
bool losses_may_be_ours(struct operation *operation, size_t before)
{
    struct fleet *fleet = operation->fleet;
    if (losses_count(fleet) > before)
        fleet_call(fleet,
                   &(struct fleet_call){TASK_LIST_JOBS, "answer", ask, ignore, .may_fail = true});
    return fleet_signal(fleet) || (losses_count(fleet) > before + 1 && !fleet_usable_count(fleet));
}
