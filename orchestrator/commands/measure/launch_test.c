
#include "base/console.h"
#include "commands/measure.h"
#include "common/units.h"
#include "measurement.h"
#include "store/log_folder.h"

enum {
    LAUNCH_TEST_SECONDS = 120,
};

/* NCCL joins the test only if every run is NCCL on all hosts: others may have no GPU or library. */
static enum backend launch_test_backend(const struct run *runs, size_t run_count,
                                        const struct job *job)
{
    for (size_t i = 0; i < run_count; i++)
        if (runs[i].hosts.count || runs[i].each_host ||
            measurement_backend(&runs[i], job->nodes, job->node_count) != BACKEND_NCCL)
            return BACKEND_HOST;
    return BACKEND_NCCL;
}

static struct run test_run(const struct operation *operation, const struct run *first)
{
    return (struct run){.datatype = DATATYPE_FLOAT,
                        .min_bytes = 65536,
                        .max_bytes = 65536,
                        .iterations = 1,
                        .check = true,
                        .gpus_per_rank = first->program ? 1 : first->gpus_per_rank,
                        .timeout_seconds =
                            LAUNCH_TEST_SECONDS + (double)fleet_size(operation->fleet)};
}

bool measure_launch_test_is_put_off(struct operation *operation)
{
    const struct cluster *cluster = operation->cluster;
    if (operation->force)
        return false;
    size_t count;
    AUTO_FREE struct node **nodes = measurement_nodes(operation->fleet, NULL, &count);
    struct run test = test_run(operation, cluster->runs);
    struct job job = {nodes, count, &test, .without_run_variables = true};
    enum backend backend = launch_test_backend(cluster->runs, cluster->run_count, &job);
    AUTO(busy_hosts) busy = measurement_find_busy(operation, &job, backend);
    for (size_t i = 0; i < busy.findings.count; i++) {
        const struct finding *cause = &busy.findings.items[i];
        for (size_t host = 0; host < cause->hosts.count; host++)
            findings_add(operation->findings, SEVERITY_UNKNOWN, FINDING_LAUNCH_UNTESTED,
                         cause->hosts.items[host], "deploy again once that has ended",
                         "the launch test was not made: %s", cause->message);
    }
    bool is_put_off = false;
    FOR_EACH_NODE (node, operation->fleet)
        is_put_off |= busy.with[node->index] != BUSY_WITH_NOTHING;
    return is_put_off;
}

bool measure_launch_test(struct operation *operation, const struct run *runs, size_t run_count)
{
    size_t count;
    AUTO_FREE struct node **nodes = measurement_nodes(operation->fleet, NULL, &count);
    struct run test = test_run(operation, runs);
    AUTO(measurement) measurement = {.job = {nodes, count, &test, .without_run_variables = true}};
    enum backend backend = launch_test_backend(runs, run_count, &measurement.job);
    if (!measurement_may_start(operation, &measurement.job, backend))
        return false;
    AUTO(log_folder) logs = log_folder_create(operation->state, "launch-test", operation->findings);
    if (!logs.path)
        return false;
    measurement.job.logs = logs.path;
    measurement.is_rough = true;
    console_phase_begin("launch test");
    measurement_execute(operation, &measurement, backend);
    const struct result *result = &measurement.result;
    if (result->passed)
        console_phase_end("all_reduce on %d rank%s, through %s", result->ranks,
                          plural((uint64_t)result->ranks),
                          result->backend == BACKEND_NCCL ? result->library : "MPI");
    else
        console_phase_end("failed");
    findings_merge(operation->findings, &measurement.findings);
    return result->passed;
}
