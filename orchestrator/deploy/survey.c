/* The operation's survey and plan, and the facts as that plan leaves them. */
#include "base/console.h"
#include "common/hostlist.h"
#include "deploy/hardware.h"
#include "fleet/gathering.h"
#include "fleet/task.h"
#include "hardware/rdma.h"
#include "model/host_groups.h"
#include "private.h"

enum {
    MAX_RDMA_LINES = 4
};

void operation_release(struct operation *operation)
{
    for (size_t i = 0; i < operation->plan.host_count; i++) {
        inventory_release(&operation->survey.hosts[i].installed);
        facts_release(&operation->planned[i]);
    }
    survey_forget_networks(&operation->survey);
    free(TAKE(operation->survey).hosts);
    free(TAKE(operation->planned));
    plan_release(&operation->plan);
}

void operation_update_planned(struct operation *operation)
{
    FOR_EACH_NODE (node, operation->fleet) {
        size_t position = host_position(operation, node);
        struct facts *planned = &operation->planned[position];
        node->plan = &operation->plan.hosts[position];
        node->planned = planned;
        facts_release(planned);
        if (node->facts->hostname)
            *planned = facts_as_planned(node->facts, node->plan);
    }
}

void operation_begin(struct operation *operation)
{
    size_t count = operation->cluster->host_count;
    operation_release(operation);
    operation->survey.hosts = xcalloc(count, sizeof(struct surveyed_host));
    operation->planned = xcalloc(count, sizeof(struct facts));
    operation->plan = (struct plan){xcalloc(count, sizeof(struct host_plan)), .host_count = count};
    for (size_t i = 0; i < count; i++)
        operation->plan.hosts[i] = state_plan(operation->state, operation->cluster->hosts[i].name);
    operation_update_planned(operation);
}

const struct survey *operation_survey(struct operation *operation)
{
    FOR_EACH_NODE (node, operation->fleet) {
        struct surveyed_host *host = &operation->survey.hosts[host_position(operation, node)];
        host->facts = node_is_usable(node) ? node->facts : NULL;
        host->prefix = node->prefix;
    }
    return &operation->survey;
}

void operation_plan(struct operation *operation)
{
    AUTO(plan) earlier = operation->plan;
    operation->plan = plan_make(operation->cluster, operation_survey(operation), &earlier);
    operation_update_planned(operation);
}

void operation_store_plans(struct operation *operation)
{
    FOR_EACH_USABLE (node, operation->fleet)
        state_put_plan(operation->state, node->host->name, node->plan);
    operation_save(operation);
}

struct facts_query {
    const struct cluster *cluster;
    struct facts *later; /* NULL: each node takes its own */
};

static bool ask_facts(struct node *node, struct buffer *arguments, void *context)
{
    const struct facts_query *query = context;
    AUTO(environment) environment = {0};
    user_environment(query->cluster, node->host, NULL, &environment);
    environment_encode(&environment, arguments);
    return true;
}

static void take_facts(struct node *node, const struct buffer *output, void *context)
{
    const struct facts_query *query = context;
    struct facts *facts = query->later ? &query->later[node->index] : gathered_facts(node);
    facts_parse(output, facts);
    facts->platform = node->platform;
}

void survey_hosts_again(struct operation *operation, struct facts *later)
{
    struct facts_query query = {operation->cluster, later};
    fleet_call(operation->fleet, &(struct fleet_call){TASK_FACTS, "look at the host", ask_facts,
                                                      take_facts, .context = &query});
}

void survey_hosts(struct operation *operation)
{
    survey_hosts_again(operation, NULL);
}

void survey_forget_hosts(struct operation *operation)
{
    survey_forget_networks(&operation->survey);
    FOR_EACH_NODE (node, operation->fleet)
        facts_release(gathered_facts(node));
    operation_update_planned(operation);
}

void rdma_announce(struct operation *operation)
{
    AUTO(host_groups) summaries = {0};
    FOR_EACH_USABLE (node, operation->fleet)
        host_groups_adopt(&summaries, rdma_summary(node->planned), node->host->name);
    for (size_t i = 0; i < summaries.count && i < MAX_RDMA_LINES; i++) {
        const char *summary = summaries.groups[i].value;
        AUTO_FREE char *hosts = hostlist_fold(&summaries.groups[i].hosts);
        console_phase_begin("rdma");
        if (summaries.groups[i].hosts.count == fleet_usable_count(operation->fleet))
            console_phase_end("%s", summary);
        else if (i + 1 < MAX_RDMA_LINES || summaries.count == MAX_RDMA_LINES)
            console_phase_end("%s on %s", summary, hosts);
        else
            console_phase_end("%zu more choices, which `info` lists", summaries.count - i);
    }
}
