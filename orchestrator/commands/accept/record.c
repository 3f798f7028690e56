/* From the hosts' standings to the command's JSON, the stored acceptance and its page. */
#include <string.h>

#include "../measure/measurement.h"
#include "acceptance.h"
#include "common/files.h"
#include "model/json.h"
#include "report/export.h"

static json_t *finding_ids(const struct findings *findings, enum severity severity,
                           const char *host)
{
    AUTO(string_list) ids = {0};
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->severity == severity && finding_names_host(finding, host) &&
            !string_list_contains(&ids, finding_name(finding)))
            string_list_add(&ids, finding_name(finding));
    }
    return json_from_list(&ids);
}

static double best_in_pairs(const json_t *isolation, const char *host)
{
    const json_t *measurements = json_object_get(isolation, "measurements");
    double best = NAN;
    for (size_t i = 0; i < json_array_size(measurements); i++) {
        const json_t *sample = json_array_get(measurements, i);
        if (json_array_size(json_object_get(sample, "hosts")) == 2 &&
            !json_object_get(sample, "local_ranks") && object_names_host(sample, host))
            best = fmax(best, member_figure(sample, "busbw"));
    }
    return best;
}

static double peak_alone(const struct results *results, const char *host)
{
    for (size_t i = 0; i < results->count; i++) {
        const struct result *result = &results->items[i];
        if (strcmp(result->name, ALONE_RUN) == 0 && string_list_contains(&result->hosts, host) &&
            result->complete && result->backend == BACKEND_NCCL && result->ranks > 1)
            return result_peak(result)->out_of_place.busbw;
    }
    return NAN;
}

static json_t *machine_of(const struct acceptance *acceptance, const struct node *node)
{
    const struct invocation *invocation = acceptance->invocation;
    const struct standing *standing = &acceptance->standings[node->index];
    const json_t *isolation = json_object_get(invocation->extra, "isolate");
    const char *name = node->host->name;
    struct checked_host checked = node_checked(node);
    json_t *machine = machine_describe(&checked, json_object_get(invocation->extra, "gpus"));
    machine_advise(machine, standing->advice);
    json_object_update_new(
        machine, json_pack("{s:s*, s:o, s:o}", "step", standing->step, "faults",
                           finding_ids(&invocation->findings, SEVERITY_ERROR, name), "warnings",
                           finding_ids(&invocation->findings, SEVERITY_WARNING, name)));
    json_object_update_new(
        machine, json_pack("{s:o*, s:s, s:i, s:f, s:o, s:o, s:o}", "address",
                           json_from_text(node->plan->address), "backend",
                           backend_names[acceptance->backend], "ranks", run_gpus(NULL, node),
                           "burn_seconds", acceptance->burn_seconds, "pair_busbw",
                           json_from_figure(best_in_pairs(isolation, name)), "noise",
                           json_from_figure(member_figure(isolation, "least_loss")), "alone_busbw",
                           json_from_figure(peak_alone(&invocation->results, name))));
    return machine;
}

/* The whole option, so it has the hosts that this command left out too. */
static json_t *hosts_to_exclude(const struct acceptance *acceptance)
{
    const struct cluster *cluster = acceptance->operation->cluster;
    const struct fleet *fleet = acceptance->operation->fleet;
    AUTO(string_list) names = {0};
    FOR_EACH_NODE (node, fleet)
        if (acceptance->standings[node->index].is_out)
            string_list_add(&names, node->host->name);
    if (names.count == fleet_size(fleet))
        return json_array();
    for (size_t i = 0; i < cluster->host_count; i++)
        if (!cluster->hosts[i].selected && !cluster->hosts[i].is_unallocated &&
            !option(acceptance->invocation, OPTION_LIMIT))
            string_list_add(&names, cluster->hosts[i].name);
    return json_from_list(&names);
}

/* Software and settings that failed the set-up are nothing for a vendor. */
static bool needs_case(const json_t *machine)
{
    if (!machine_is_advised(machine, ADVICE_FIX))
        return machine_is_advised(machine, ADVICE_RETURN);
    return strcmp(member_text(machine, "step"), "deploy") != 0 ||
           machine_has_fault(machine, FINDING_GPU_ERRORS) ||
           machine_has_fault(machine, FINDING_GPU_UNRESPONSIVE) ||
           machine_has_fault(machine, FINDING_GPU_TEST_FAILED) ||
           machine_has_fault(machine, FINDING_NVLINK_DOWN) ||
           machine_has_fault(machine, FINDING_PCIE_DEGRADED);
}

static void add_machines(const struct acceptance *acceptance, json_t *machines)
{
    struct invocation *invocation = acceptance->invocation;
    json_t *extra = invocation->extra;
    for (enum advice advice = 0; advice < ADVICE_COUNT; advice++)
        member_ensure(extra, advice_names[advice], json_array);
    json_object_set_new(extra, "exclude", hosts_to_exclude(acceptance));
    json_object_set(extra, "machines", machines);
    FOR_EACH_NODE (node, acceptance->operation->fleet) {
        json_t *machine = json_array_get(machines, node->index);
        json_array_append(json_object_get(extra, member_text(machine, "advice")),
                          json_object_get(machine, "name"));
        json_object_update_new(
            invocation_host_json(invocation, node->index),
            json_pack("{s:s, s:s, s:s}", "status", node_status_name(node->status), "verdict",
                      member_text(machine, "verdict"), "advice", member_text(machine, "advice")));
        if (needs_case(machine))
            json_object_set_new(machine, "reproduce", machine_reproduction(extra, machine));
    }
}

/* Another's job on a GPU has kept its host out of the tests, and says nothing against it. */
static void excuse_busy_gpus(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].id == FINDING_GPU_BUSY &&
            findings->items[i].severity == SEVERITY_ERROR)
            findings->items[i].severity = SEVERITY_UNKNOWN;
}

/* The cluster passes only if every host does. */
static void refuse_pass_with_doubts(const struct acceptance *acceptance)
{
    struct findings *findings = acceptance->operation->findings;
    const struct fleet *fleet = acceptance->operation->fleet;
    if (verdict_of(findings, NULL, 0).outcome != OUTCOME_PASS || fleet_signal(fleet))
        return;
    FOR_EACH_NODE (node, fleet)
        if (acceptance->standings[node->index].advice != ADVICE_KEEP)
            findings_add(findings, SEVERITY_UNKNOWN, FINDING_INCONCLUSIVE, node->host->name,
                         "put right what the other findings name, and accept again",
                         "the step %s gave no answer", acceptance->standings[node->index].step);
}

static void recall(const struct acceptance *acceptance, json_t *machines, const json_t *members)
{
    struct invocation *invocation = acceptance->invocation;
    struct error error;
    const struct history *history = &invocation->history;
    AUTO_FREE struct earlier_acceptance *earlier = xcalloc(history->count + 1, sizeof(*earlier));
    const struct entry *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < history->count; i++) {
        const struct entry *entry = &history->entries[i];
        if (!entry->machines)
            continue;
        earlier[count++] = (struct earlier_acceptance){entry->id, entry->time, entry->machines};
        last = entry->was_interrupted ? last : entry;
    }
    machines_recall(machines, earlier, count, &invocation->findings);
    json_auto_t *whole = last ? entry_read(last, &error) : NULL;
    runs_recall(members, whole, &invocation->findings);
    if (last)
        json_object_set_new(invocation->extra, "compared_with", json_from_text(last->id));
}

static bool store(const struct acceptance *acceptance, json_t *members)
{
    struct operation *operation = acceptance->operation;
    AUTO_FREE struct node **nodes = xcalloc(fleet_size(operation->fleet), sizeof(*nodes));
    struct job job = {.nodes = nodes, .logs = acceptance->folder};
    FOR_EACH_NODE (node, operation->fleet)
        if (node->facts->hostname)
            nodes[job.node_count++] = node;
    AUTO(provenance) from =
        provenance_of(operation, &job, acceptance->invocation->command_line, false);
    return store_summary(ENTRY_ACCEPTANCE, &from, members, operation->findings);
}

/* From what was stored, so that `report --html` gives the same page. */
static void write_page(const struct acceptance *acceptance)
{
    struct invocation *invocation = acceptance->invocation;
    struct error error;
    const struct entry *entry =
        history_load(acceptance->operation->state, &invocation->history, &error) < 0
            ? NULL
            : history_find(&invocation->history, acceptance->folder, &error);
    AUTO(report_data) report = {0};
    AUTO(buffer) page = {0};
    AUTO_FREE char *path = xformat("%s/report.html", acceptance->folder);
    if (entry) {
        report_data_read(&entry, 1, &(struct findings){0}, &report, &invocation->findings);
        export_html.write(&report, &page);
    }
    if (entry && file_replace(path, page.data, page.size, 0600, &error) == 0)
        json_object_set_new(invocation->extra, "page", json_from_text(path));
    else
        state_report_unwritable(&invocation->findings, SEVERITY_WARNING, error.text);
}

void acceptance_record(struct acceptance *acceptance)
{
    struct invocation *invocation = acceptance->invocation;
    json_object_set_new(invocation->extra, "id", json_from_text(path_name(acceptance->folder)));
    excuse_busy_gpus(&invocation->findings);
    refuse_pass_with_doubts(acceptance);
    json_auto_t *machines = json_array();
    FOR_EACH_NODE (node, acceptance->operation->fleet)
        json_array_append_new(machines, machine_of(acceptance, node));
    json_auto_t *members = json_copy(invocation->extra);
    for (size_t i = 0; i < invocation->results.count; i++)
        json_array_append_new(member_ensure(members, "runs", json_array),
                              json_from_result(&invocation->results.items[i]));
    recall(acceptance, machines, members);
    add_machines(acceptance, machines);
    json_object_update(members, invocation->extra);
    json_object_set_new(members, "remark", json_from_text(invocation->remark));
    if (store(acceptance, members))
        write_page(acceptance);
}
