/* Making each host's prefix, and remembering where we have been. */
#include "deploy/operation.h"
#include "fleet/task.h"

struct claim {
    bool optional;
    bool only_checks;
};

static bool ask_claim(struct node *node, struct buffer *arguments, void *context)
{
    const struct claim *claim = context;
    const char *name = node->agent_is_kept ? "" : node_agent_name(node);
    claim_request_put(arguments, &(struct claim_request){name, claim->only_checks});
    return !claim->optional || !node->agent_is_kept;
}

static void ignore_changes(UNUSED struct node *node, UNUSED const struct buffer *output,
                           UNUSED void *context)
{
}

void prefix_claim(struct operation *operation, bool optional)
{
    /* Noted first, so that destroy finds the prefix even if we are killed right after making it. */
    FOR_EACH_USABLE (node, operation->fleet) {
        state_note_visit(operation->state, node->host, node->prefix_setting);
        struct host_record record = state_host(operation->state, node->host->name);
        record.is_destroyed = false;
        state_put_host(operation->state, node->host->name, &record);
    }
    operation_save(operation);
    fleet_call(operation->fleet,
               &(struct fleet_call){.kind = TASK_CLAIM,
                                    .doing = "set up",
                                    .ask = ask_claim,
                                    .answer = optional ? ignore_changes : NULL,
                                    .may_fail = optional,
                                    .context = &(struct claim){.optional = optional}});
}

void prefix_check(struct operation *operation)
{

    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_CLAIM, "set up", ask_claim, ignore_changes,
                                    .context = &(struct claim){.only_checks = true}});
    dropped_hosts_report(operation);
}
