/* From the stored results of one command to all that a report shows. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "analysis/soak.h"
#include "common/files.h"
#include "common/secrets.h"
#include "history_private.h"
#include "model/json.h"

enum {
    MAX_COMMANDS_BYTES = 16 << 20
};

/* A host's variables in its runs, by run name, as one object. One that differs names its run. */
static json_t *merged_variables(json_t *by_run)
{
    json_t *merged = json_object();
    const char *run;
    const char *other_run;
    const char *name;
    json_t *variables;
    json_t *others;
    json_t *value;
    json_object_foreach (by_run, run, variables) {
        json_object_foreach (variables, name, value) {
            bool is_common = true;
            json_object_foreach (by_run, other_run, others)
                is_common &= json_equal(value, json_object_get(others, name));
            AUTO_FREE char *label = is_common ? xstrdup(name) : xformat("%s in run %s", name, run);
            json_object_set_new(merged, name, json_null()); /* hides the login's value */
            json_object_set(merged, label, value);
        }
    }
    return merged;
}

static void add_facts(json_t *about, const struct entry *entry, struct findings *findings)
{
    json_auto_t *facts = entry_read_facts(entry, findings);
    json_object_set(about, "mpi_args", json_object_get(facts, "mpi_args"));
    json_t *hosts = member_ensure(about, "hosts", json_object);
    const char *name;
    json_t *host;
    json_object_foreach (json_object_get(facts, "hosts"), name, host) {
        if (!json_object_get(hosts, name))
            json_object_set(hosts, name, host);
        if (entry->kind == ENTRY_RUN && json_object_get(host, "env")) {
            json_t *by_run = member_ensure(json_object_get(hosts, name), "env_by_run", json_object);
            json_object_set(by_run, entry->result.name, json_object_get(host, "env"));
            json_object_set_new(json_object_get(hosts, name), "env", merged_variables(by_run));
        }
    }
}

static void add_commands(json_t *about, const struct entry *entry)
{
    AUTO_FREE char *path = xformat("%s/command.txt", entry->folder);
    AUTO(buffer) text = {0};
    struct error ignored;
    if (file_read(path, MAX_COMMANDS_BYTES, &text, &ignored) == 0) {
        AUTO_FREE char *commands = secret_withhold_command(buffer_text(&text));
        json_object_set_new(member_ensure(about, "commands", json_object), entry->id,
                            json_from_text(commands));
    }
}

/* Equal findings become one, and of a soak's many the first are kept. */
static void add_findings(struct report_data *report, json_t *all)
{
    json_t *about = report->about;
    AUTO(findings) findings = {0};
    size_t i;
    json_t *array;
    json_array_foreach (all, i, array) {
        size_t known = findings.count;
        json_to_findings(array, &findings);
        if (json_object_get(about, "soak") && !json_object_get(about, "machines"))
            soak_thin_findings(&findings, known);
    }
    json_object_set_new(about, "findings", json_from_findings(&findings));
    enum outcome of_entries = report->verdict.outcome;
    report->verdict = verdict_of(&findings, NULL, 0);
    report->verdict.outcome = outcome_worse(report->verdict.outcome, of_entries);
    report->verdict.remark = json_string_value(json_object_get(about, "remark"));
    json_set_verdict(about, report->verdict.outcome);
}

static void take_outcome(struct result *result, const struct result *checked)
{
    result->passed = checked->passed;
    result->was_cut_short = checked->was_cut_short;
    result->has_regressed = checked->has_regressed;
    free(result->compared_with);
    result->compared_with = xstrdup_optional(checked->compared_with);
}

static void add_soak(json_t *about, const struct entry *const *entries, size_t count)
{
    AUTO(soak) soak = {0};
    for (size_t i = 0; i < count && entries[i]->kind == ENTRY_RUN; i++)
        soak_add(&soak, &entries[i]->result);
    if (soak.count && soak.count < count)
        json_object_set_new(about, "soak", soak_to_json(&soak));
}

static void add_acceptance(struct report_data *report, const struct entry *entry, json_t *stored,
                           struct findings *warnings)
{
    json_t *runs = json_object_get(stored, "runs");
    report->results =
        xreallocarray(report->results, json_array_size(runs) + 1, sizeof(*report->results));
    for (size_t i = 0; i < json_array_size(runs); i++) {
        struct error error;
        AUTO(result) result = {0};
        if (json_to_result(json_array_get(runs, i), &result, &error) == 0)
            report->results[report->count++] = TAKE(result);
        else
            entry_warn(entry, error.text, warnings);
    }
    json_object_update(report->about, stored);
    json_object_del(report->about, "runs");
    member_ensure(report->about, "machines", json_array);
}

void report_data_read(const struct entry *const *entries, size_t count, const struct findings *more,
                      struct report_data *report, struct findings *warnings)
{
    static const char *const shared[] = {"cluster", "version", "command_line"};
    struct result *results = xcalloc(count + 1, sizeof(*results));
    json_t *about = json_object();
    json_auto_t *all_findings = json_array();
    *report = (struct report_data){.about = about, .results = results};
    for (size_t i = 0; i < count; i++) {
        struct error error;
        json_auto_t *stored = entry_read(entries[i], &error);
        report->verdict.outcome = outcome_worse(report->verdict.outcome, entries[i]->outcome);
        json_array_append_new(all_findings, json_from_findings(&entries[i]->regression));
        json_array_append(all_findings, json_object_get(stored, "findings"));
        if (i + 1 == count)
            json_array_append(all_findings, json_object_get(stored, "checks"));
        for (size_t j = 0; j < COUNT_OF(shared); j++)
            json_object_set(about, shared[j], json_object_get(stored, shared[j]));
        if (entries[i]->kind == ENTRY_ACCEPTANCE) {
            add_acceptance(report, entries[i], stored, warnings);
            results = report->results;
        } else if (entries[i]->kind == ENTRY_ISOLATION) {
            json_object_update(about, stored);
            member_ensure(about, "suspects", json_array);
        } else if (entry_result(entries[i], stored, &results[report->count], &error) == 0) {
            take_outcome(&results[report->count++], &entries[i]->result);
        } else {
            result_release(&results[report->count]);
            entry_warn(entries[i], error.text, warnings);
        }
        json_object_set_new(about, "time", json_from_text(entries[i]->time));
    }
    json_array_append_new(all_findings, json_without_secrets(json_from_findings(more)));
    add_soak(about, entries, count);
    add_findings(report, all_findings);

    json_auto_t *seen = json_object(); /* repeats have the facts and the command of the first */
    for (size_t i = 0; i < count; i++) {
        const char *series = entries[i]->series ? entries[i]->series : "";
        if (json_object_get(seen, series))
            continue;
        json_object_set_new_nocheck(seen, series, json_true());
        add_facts(about, entries[i], warnings);
        add_commands(about, entries[i]);
    }
}

void report_data_add_earlier(struct report_data *report, const struct history *history,
                             const struct cluster *cluster)
{
    for (size_t run = 0; run < cluster->run_count; run++) {
        const char *name = cluster->runs[run].name;
        bool is_there = false;
        for (size_t i = 0; i < report->count; i++)
            is_there |= strcasecmp(report->results[i].name, name) == 0;
        const char *batch = NULL;
        for (size_t i = history->count; !is_there && i-- > 0;) {
            const struct entry *entry = &history->entries[i];
            if (!entry->series || entry->was_interrupted || !entry_is_named(entry, name))
                continue;
            batch = batch ? batch : entry->batch;
            if (strcmp(entry->batch, batch) == 0)
                *APPEND(report->earlier, report->earlier_count) =
                    (struct earlier_result){&entry->result, entry->time};
        }
    }
}

void report_data_release(struct report_data *report)
{
    for (size_t i = 0; i < report->count; i++)
        result_release(&report->results[i]);
    free(report->results);
    free(report->earlier);
    json_decref(report->about);
}
