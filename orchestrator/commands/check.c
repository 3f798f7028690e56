#include "commands/pipeline.h"
#include "fixes.h"
#include "hardware/rdma.h"
#include "model/json.h"
#include "replay.h"
#include "report/terminal.h"

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_from_text(text));
}

void check_describe_host(json_t *object, const struct facts *planned, const struct host_plan *plan)
{
    set_text(object, "interface", plan->interface);
    if (plan->interface)
        set_text(object, "address", plan->address);
    set_text(object, "nccl_interfaces", fact_text(planned, FACT_CHOSEN_INTERFACES));
    set_text(object, "hcas", plan->hcas);
    set_text(object, "gid_index", plan->gid_index);
    set_text(object, "ring_settings", plan->ring_settings);
    set_text(object, "mpi_version", plan->mpi.version);
    set_text(object, "nccl_version", fact_text(planned, "nccl/version"));
    json_object_set_new(object, "gpus", json_integer(planned->usable_gpus));
}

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
        check_describe_host(invocation_host_json(invocation, node->index), node->planned,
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
