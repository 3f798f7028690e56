/* deploy: the pipeline, the launch test, a comparison of the hosts if one is due, and the runs. */
#include <string.h>

#include "checks/expectation.h"
#include "commands/pipeline.h"
#include "measure/isolate/isolation.h"
#include "measure/measurement.h"
#include "report/terminal.h"
#include "store/log_folder.h"

enum {
    FEWEST_COMPARED = 3
};

static bool test_launch(struct invocation *invocation, bool has_runs)
{
    struct operation *operation = &invocation->operation;
    struct digest_text fingerprint = invocation->launch_fingerprint;
    bool is_proven = true;
    FOR_EACH_NODE (node, operation->fleet) {
        const char *tested = state_host(operation->state, node->host->name).launch_test;
        is_proven &= tested && strcmp(tested, fingerprint.hex) == 0;
    }
    if (!has_runs && (is_proven || measure_launch_test_is_put_off(operation)))
        return true;
    bool passed =
        measure_launch_test(operation, operation->cluster->runs, operation->cluster->run_count);
    FOR_EACH_NODE (node, operation->fleet)
        state_put_launch_test(operation->state, node->host->name, passed ? fingerprint.hex : NULL);
    operation_save(operation);
    return passed;
}

/* Whether the links' rates would fail the default run if one host were slow. */
static bool links_give_expectation(const struct operation *operation)
{
    size_t count;
    AUTO_FREE struct node **nodes = measurement_nodes(operation->fleet, NULL, &count);
    AUTO_FREE struct checked_host *hosts = checked_hosts_of(nodes, count);
    return expectation_can_fail(&(struct check){operation->cluster, hosts, .host_count = count},
                                isolation_backend(operation), (size_t)run_gpus(NULL, nodes[0]));
}

static void compare_hosts(struct invocation *invocation)
{
    struct operation *operation = &invocation->operation;
    AUTO(log_folder) logs = log_folder_create(operation->state, "pairs", operation->findings);
    json_t *pairs = logs.path ? isolation_run_within(operation, SEARCH_BRIEF, logs.path) : NULL;
    if (!pairs)
        return;
    json_object_set_new(invocation->extra, "pairs", pairs);
    bool has_suspect = json_array_size(json_object_get(pairs, "suspects"));
    if (has_suspect)
        terminal_isolation(pairs);
    invocation->remark = has_suspect || json_is_true(json_object_get(pairs, "conclusive"))
                             ? "hosts were compared in pairs"
                             : "the comparison of hosts was inconclusive";
}

/* The comparison comes first where it can, so that the stored run has its findings. */
static void measure(struct invocation *invocation)
{
    const struct cluster *cluster = invocation->cluster;
    const struct results *results = &invocation->results;
    bool may_compare =
        cluster->runs->is_default && fleet_size(invocation->operation.fleet) >= FEWEST_COMPARED;
    bool relies_on_links = may_compare && links_give_expectation(&invocation->operation);
    if (may_compare && !relies_on_links)
        compare_hosts(invocation);
    AUTO_FREE const struct run **runs = xcalloc(cluster->run_count, sizeof(*runs));
    for (size_t i = 0; i < cluster->run_count; i++)
        runs[i] = &cluster->runs[i];
    invocation_do_runs(invocation, runs, cluster->run_count);
    if (relies_on_links && results->count && results->items->passed &&
        !(results->items->expected_busbw > 0))
        compare_hosts(invocation);
}

int command_deploy(struct invocation *invocation, struct error *error)
{
    struct operation *operation = &invocation->operation;
    int result = pipeline_run(invocation, PIPELINE_DEPLOY, error);
    if (result)
        return result;
    plan_print(operation->fleet, operation->dry_run);
    if (operation->dry_run)
        return 0;
    invocation->remark = "hosts were not compared";
    bool has_runs = !option(invocation, OPTION_NO_RUN);
    if (invocation_all_usable(invocation, has_runs ? "the runs" : "the launch test") &&
        test_launch(invocation, has_runs) && has_runs)
        measure(invocation);
    return 0;
}
