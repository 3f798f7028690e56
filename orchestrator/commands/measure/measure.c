#include "commands/measure.h"

#include <stdlib.h>

#include "base/console.h"
#include "checks/expectation.h"
#include "measurement.h"
#include "report/terminal.h"
#include "store.h"
#include "store/baseline.h"

static void hold_against_hardware(const struct operation *operation,
                                  struct measurement *measurement)
{
    const struct job *job = &measurement->job;
    struct checked_host *hosts = checked_hosts_of(operation, job->nodes, job->node_count);
    expectation_check(
        &(struct check){operation->cluster, hosts, job->node_count, &measurement->findings},
        &measurement->result);
    free(hosts);
}

static void measure_on(struct operation *operation, const struct run *run, struct node **nodes,
                       size_t count, enum backend backend, struct results *results)
{
    char *folder = store_new_folder(operation, "runs", run->name);
    if (!folder)
        return;
    struct measurement measurement = {
        .job = {.nodes = nodes, .node_count = count, .run = run, .logs = folder},
        .result = {.name = xstrdup(run->name)},
        .shows_table = !results->is_brief};
    console_phase_begin("run");
    measurement_execute(operation, &measurement, backend);
    console_phase_cancel();
    hold_against_hardware(operation, &measurement);
    struct result *result = &measurement.result;
    result->passed &= !findings_have_error(&measurement.findings);
    baseline_check_result(results->history, result, &measurement.findings);

    /* A lost host or a signal is the command's finding, which the stored run needs too. */
    struct findings stored = {0};
    for (size_t i = 0; i < count; i++)
        if (!node_is_usable(nodes[i]) && !stored.count)
            findings_merge(&stored, operation->findings);
    findings_merge(&stored, &measurement.findings);
    result->was_cut_short =
        !result->complete &&
        (fleet_signal(operation->fleet) || verdict_of(&stored, NULL, 0).outcome > OUTCOME_FAIL);
    if (!results->is_brief)
        terminal_summary(result);
    if (store_result(operation, &measurement.job, &measurement.result, &stored,
                     results->command_line) &&
        !results->is_brief)
        console_note(VERBOSITY_NORMAL, "stored in %s", folder);
    findings_release(&stored);
    findings_merge(operation->findings, &measurement.findings);
    *APPEND(results->items, results->count) = measurement.result;
    measurement.result = (struct result){0};
    measurement_release(&measurement);
    free(folder);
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
