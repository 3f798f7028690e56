#include "commands/measure.h"

#include "base/console.h"
#include "common/units.h"
#include "measurement.h"
#include "report/terminal.h"
#include "store/baseline.h"
#include "store/log_folder.h"

enum {
    LAUNCH_TEST_SECONDS = 120,
    MANY_RANKS = 64,
    FEW_BYTES = 16,
};

/* A lost host or a signal is the command's finding, which the stored run needs too. */
static struct findings findings_to_store(const struct operation *operation,
                                         const struct measurement *measurement)
{
    struct findings findings = {0};
    for (size_t i = 0; i < measurement->job.node_count && !findings.count; i++)
        if (!node_is_usable(measurement->job.nodes[i]))
            findings_merge(&findings, operation->findings);
    findings_merge(&findings, &measurement->findings);
    return findings;
}

static bool store(struct operation *operation, const struct measurement *measurement,
                  const struct findings *findings, struct results *results)
{
    const struct cluster *cluster = operation->cluster;
    const struct job *job = &measurement->job;
    const struct result *result = &measurement->result;
    AUTO_FREE char *mpirun = job_command_line(cluster, job);
    AUTO_FREE char *by_hand = job_can_start_by_hand(cluster) ? job_by_hand(cluster, job) : NULL;
    AUTO(provenance) from = provenance_of(operation, job, results->command_line, result->complete);
    struct stored_run run = {result, findings, mpirun, by_hand};
    return store_result(&results->batch, &from, &run, operation->findings);
}

static void measure_on(struct operation *operation, const struct run *run, struct node **nodes,
                       size_t count, enum backend backend, struct results *results)
{
    AUTO_FREE char *folder =
        store_new_folder(operation->state, "runs", run->name, operation->findings);
    if (!folder)
        return;
    AUTO(measurement) measurement = {.job = {nodes, count, run, .logs = folder}};
    struct result *result = &measurement.result;
    result->name = xstrdup(run->name);
    measurement.shows_table = !results->is_brief;
    console_phase_begin("run");
    measurement_execute(operation, &measurement, backend);
    console_phase_cancel();
    measurement_check(operation, &measurement);
    baseline_check_result(results->history, result, &measurement.findings);

    AUTO(findings) stored = findings_to_store(operation, &measurement);
    result->was_cut_short =
        !result->complete &&
        (fleet_signal(operation->fleet) || verdict_of(&stored, NULL, 0).outcome > OUTCOME_FAIL);
    if (!results->is_brief)
        terminal_summary(result);
    if (store(operation, &measurement, &stored, results) && !results->is_brief)
        console_note(VERBOSITY_NORMAL, "stored in %s", folder);
    findings_merge(operation->findings, &measurement.findings);
    *APPEND(results->items, results->count) = TAKE(measurement.result);
}

void measure_run(struct operation *operation, const struct run *run, struct results *results)
{
    size_t count;
    AUTO_FREE struct node **nodes = measurement_nodes(operation->fleet, run, &count);
    enum backend backend = measurement_backend(run, nodes, count);
    if (!measurement_may_start(operation, &(struct job){nodes, count, .run = run}, backend))
        return;
    if (count == 0)
        findings_add(operation->findings, SEVERITY_WARNING, FINDING_RUN_SKIPPED, NULL, "",
                     "run %s was skipped: %s--limit or --exclude leaves it no host", run->name,
                     operation->cluster->is_allocation ? "the allocation, " : "");
    else if (!run->each_host)
        measure_on(operation, run, nodes, count, backend, results);
    for (size_t i = 0; i < count && run->each_host; i++)
        if (node_is_usable(nodes[i]))
            measure_on(operation, run, &nodes[i], 1, backend, results);
}

void results_release(struct results *results)
{
    for (size_t i = 0; i < results->count; i++)
        result_release(&results->items[i]);
    free(results->items);
    batch_release(&results->batch);
}

json_t *measure_describe_fleet(const struct operation *operation)
{
    AUTO_FREE struct node **nodes = xcalloc(fleet_size(operation->fleet), sizeof(*nodes));
    struct job job = {.nodes = nodes};
    FOR_EACH_NODE (node, operation->fleet)
        if (node->facts->hostname)
            nodes[job.node_count++] = node;
    AUTO(provenance) from = provenance_of(operation, &job, NULL, false);
    return store_describe_hosts(&from);
}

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
    /* A ring of so many takes long, and its messages are too short to try the full packet. */
    if (backend == BACKEND_HOST && job_process_count(&measurement.job) > MANY_RANKS)
        test.min_bytes = test.max_bytes = FEW_BYTES;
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
