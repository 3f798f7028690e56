/* The common case: one short task on every host, and what its answer means for the node. */

#include "fleet/task.h"

enum {
    MAX_OUTPUT = 16 << 20,
};

struct pending_call {
    const struct fleet_call *call;
    struct node *node;
    struct buffer output;
    size_t *left;
};

void task_blame(struct node *node, const char *doing, int status, const char *cause)
{
    if (status == TASK_LOST)
        return;
    if (status == TASK_NO_ROOM)
        node_fail(node, FINDING_DISK_FULL,
                  "free some space, or move the prefix with [cluster] prefix", "cannot %s: %s",
                  doing, cause);
    else if (status == TASK_LOCKED)
        node_fail(node, FINDING_LOCKED, "wait for that command to end", "%s", cause);
    else if (*cause)
        node_fail(node, FINDING_SETUP_FAILED, "", "cannot %s: %s", doing, cause);
    else
        node_fail(node, FINDING_SETUP_FAILED, "check whether the host ran out of memory",
                  "cannot %s: the step ended with status %d", doing, status);
}

static void on_output(void *context, const char *data, size_t size)
{
    struct pending_call *pending = context;
    buffer_append_capped(&pending->output, data, size, MAX_OUTPUT);
}

static void on_ended(void *context, int status, const char *cause)
{
    struct pending_call *pending = context;
    const struct fleet_call *call = pending->call;
    if (status == TASK_DONE && call->answer)
        call->answer(pending->node, &pending->output, call->context);
    else if (status == TASK_DONE)
        node_take_changes(pending->node, wire_read(&pending->output));
    else if (!call->may_fail)
        task_blame(pending->node, call->doing, status, cause);
    --*pending->left;
    buffer_release(&pending->output);
}

void fleet_call(struct fleet *fleet, const struct fleet_call *call)
{
    static const struct task_events events = {.output = on_output, .ended = on_ended};
    AUTO_FREE struct pending_call *pending = xcalloc(fleet_size(fleet), sizeof(*pending));
    size_t left = 0;
    FOR_EACH_NODE (node, fleet) {
        AUTO(buffer) arguments = {0};
        if (node_is_usable(node) && (!call->ask || call->ask(node, &arguments, call->context))) {
            pending[node->index] = (struct pending_call){.call = call, .node = node, .left = &left};
            task_start(node, call->kind, &arguments, &events, &pending[node->index]);
            left++;
        }
    }
    fleet_wait_for_count(fleet, &left, left);
}
