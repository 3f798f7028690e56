#include "commands/pipeline.h"
#include "fixes.h"
#include "model/json.h"
#include "replay.h"
#include "report/terminal.h"

/* Prints what was checked and chosen, and adds each host's choices to the JSON. */
static void summarize(struct invocation *invocation)
{
    size_t connections = invocation->connections;
    const struct fleet *fleet = invocation->operation.fleet;
    AUTO_FREE struct checked_host *hosts = xcalloc(fleet_size(fleet), sizeof(*hosts));
    size_t count = 0;
    FOR_EACH_NODE (node, fleet) {
        if (!node->facts->hostname)
            continue;
        host_json_add_plan(invocation_host_json(invocation, node->index), node->planned,
                           node->plan);
        hosts[count++] = node_checked(node);
    }
    json_object_set_new(invocation->extra, "connections", json_integer((json_int_t)connections));
    terminal_checked_hosts(hosts, count, connections);
}

/* New limits hold only for new logins. */
static int check_again(struct invocation *invocation, struct error *error)
{
    fleet_destroy(TAKE(invocation->operation.fleet));
    findings_release(&invocation->findings);
    return pipeline_run(invocation, PIPELINE_CHECK, error);
}

int command_check(struct invocation *invocation, struct error *error)
{
    if (option(invocation, OPTION_REPLAY))
        return replay_check(invocation, error);
    AUTO(findings) outcome = {0};
    invocation->keeps_password = option(invocation, OPTION_FIX);
    int result = pipeline_run(invocation, PIPELINE_CHECK, error);
    if (result == 0 && option(invocation, OPTION_FIX) && fixes_offer(invocation, &outcome) &&
        !fleet_signal(invocation->operation.fleet))
        result = check_again(invocation, error);
    invocation_forget_password(invocation);
    findings_merge(&invocation->findings, &outcome);
    findings_rank(&invocation->findings);
    if (result == 0 && !fleet_signal(invocation->operation.fleet))
        summarize(invocation);
    return result;
}
