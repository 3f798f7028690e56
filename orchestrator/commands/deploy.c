/* deploy: the pipeline, then the launch test and the runs. */
#include <string.h>

#include "commands/pipeline.h"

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

int command_deploy(struct invocation *invocation, struct error *error)
{
    struct operation *operation = &invocation->operation;
    const struct cluster *cluster = invocation->cluster;
    int result = pipeline_run(invocation, PIPELINE_DEPLOY, error);
    if (result)
        return result;
    plan_print(operation->fleet, operation->dry_run);
    bool has_runs = !option(invocation, OPTION_NO_RUN);
    if (operation->dry_run ||
        !invocation_all_usable(invocation, has_runs ? "the runs" : "the launch test") ||
        !test_launch(invocation, has_runs) || !has_runs)
        return 0;
    AUTO_FREE const struct run **runs = xcalloc(cluster->run_count, sizeof(*runs));
    for (size_t i = 0; i < cluster->run_count; i++)
        runs[i] = &cluster->runs[i];
    invocation_do_runs(invocation, runs, cluster->run_count);
    return 0;
}
