/* Choosing the results to compare, and marking baselines. */
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "model/json.h"
#include "model/wording.h"
#include "report/comparison.h"
#include "store/baseline.h"
#include "stored.h"

static bool has_failed(const struct result *result)
{
    return !result->passed && !result->has_regressed;
}

/* Against another command's result, a soak's last repeat stands for all, also for one that failed.
 */
static bool add_failure(const struct history *history, const struct entry *before,
                        const struct entry *after, struct findings *findings)
{
    AUTO_FREE const struct entry **repeats = xcalloc(history->count, sizeof(*repeats));
    repeats[0] = after;
    size_t count =
        strcmp(before->batch, after->batch) ? history_repeats(history, after, repeats) : 1;
    for (size_t i = 0; i < count; i++) {
        const struct result *result = &repeats[i]->result;
        if (!has_failed(result))
            continue;
        AUTO_FREE char *outcome = describe_outcome(result);
        AUTO_FREE char *fix = xformat("see `report %s`", result->id);
        findings_add(findings, result->was_cut_short ? SEVERITY_UNKNOWN : SEVERITY_ERROR,
                     result->was_cut_short ? FINDING_NOT_COMPARED : FINDING_RUN_FAILED, NULL, fix,
                     "%s did not pass: %s", result->id, outcome);
        return true;
    }
    return false;
}

static void compare_pair(struct invocation *invocation, const struct history *history,
                         const struct entry *before, const struct entry *after)
{
    size_t medians[2];
    AUTO(comparison) comparison = baseline_compare(history, before, after, medians);
    json_auto_t *facts_before = entry_read_facts(before, &invocation->findings);
    json_auto_t *facts_after = entry_read_facts(after, &invocation->findings);
    AUTO(findings) findings = {0};
    bool later_run_failed = add_failure(history, before, after, &findings);
    baseline_add_findings(&comparison, before, after, &findings);
    findings_merge(&invocation->findings, &findings);
    struct compared_pair pair = {{&before->result, facts_before, before->is_baseline, medians[0]},
                                 {&after->result, facts_after, after->is_baseline, medians[1]},
                                 &comparison,
                                 later_run_failed,
                                 verdict_of(&findings, NULL, 0).outcome};
    json_t *all = member_ensure(invocation->extra, "comparisons", json_array);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s", json_array_size(all) ? "\n" : "");
    json_array_append_new(all, show_comparison(&pair));
}

static const struct entry *find_stored_run(const struct history *history, const char *id,
                                           struct error *error)
{
    const struct entry *entry = history_find(history, id, error);
    if (!entry || entry->kind == ENTRY_RUN)
        return entry;
    error_format(error, "%s is an %s; compare takes runs", entry->id,
                 entry_names[entry->kind].noun);
    return NULL;
}

/* Keeps the runs called `name`, or with NULL all; and of a soak, the last repeat of each. */
static size_t keep_last_repeats(const struct entry **runs, size_t members, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < members; i++) {
        if (name && !entry_is_named(runs[i], name))
            continue;
        size_t known = 0;
        while (known < count && strcmp(runs[known]->series, runs[i]->series) != 0)
            known++;
        runs[known] = runs[i];
        count += known == count;
    }
    return count;
}

static int mark(struct invocation *invocation, const struct history *history,
                const struct entry *const *runs, size_t count, struct error *error)
{
    bool is_set = option(invocation, OPTION_SET_BASELINE);
    json_t *marked = member_ensure(invocation->extra, "baselines", json_array);
    for (size_t i = 0; i < count && is_set; i++)
        if (has_failed(&runs[i]->result))
            return error_set(error, "%s failed, so it cannot be a baseline; name a run that passed",
                             runs[i]->id);
    for (size_t i = 0; i < count; i++) {
        if (baseline_mark(history, runs[i], is_set, error) < 0)
            return -1;
        if (is_set)
            json_array_append_new(marked, json_from_text(runs[i]->id));
        console_print(STDOUT_FILENO, STYLE_PLAIN, "the baseline of %s is now %s\n",
                      runs[i]->result.name, is_set ? runs[i]->id : "its last healthy run");
    }
    return 0;
}

/* Results that pass say nothing of a later command that left none, or of runs that did not start.
 */
static void check_is_current(struct invocation *invocation, const struct history *history)
{
    AUTO(findings) ending = {0};
    const struct entry *last = history_last_command(history, true, &ending, NULL);
    for (size_t i = 0; i < ending.count; i++)
        if (ending.items[i].id == FINDING_RUN_SKIPPED &&
            ending.items[i].severity == SEVERITY_UNKNOWN)
            findings_copy(&invocation->findings, &ending.items[i]);
    bool has_other_error = last && verdict_of(&ending, NULL, 0).errors;
    for (size_t i = 0; i < history->count && has_other_error; i++)
        has_other_error = history->entries[i].outcome == OUTCOME_PASS ||
                          strcmp(history->entries[i].batch, last->batch) != 0;
    if (has_other_error)
        findings_add(&invocation->findings, SEVERITY_UNKNOWN, FINDING_RUN_SKIPPED, NULL,
                     "`report` shows why; fix that, and run it again",
                     "the last command failed outside its stored runs, so some may be missing");
}

static size_t last_batch(struct invocation *invocation, const struct history *history,
                         const struct entry **runs, struct error *error)
{
    history_warn(history, &invocation->findings);
    const struct entry *last = history_last(history, ENTRY_RUN, true);
    if (last)
        return history_batch(history, last, runs);
    stored_lacks_runs(invocation, error);
    return 0;
}

static int compare_with_baselines(struct invocation *invocation, const struct history *history,
                                  const struct entry *const *runs, size_t count,
                                  struct error *error)
{
    size_t compared = 0;
    check_is_current(invocation, history);
    for (size_t i = 0; i < count; i++) {
        const struct entry *baseline = baseline_of(history, runs[i]);
        if (baseline)
            compare_pair(invocation, history, baseline, runs[i]);
        else if (count > 1)
            findings_add(&invocation->findings, SEVERITY_UNKNOWN, FINDING_NOT_COMPARED, NULL, "",
                         "run %s has no baseline, and no earlier result that passed",
                         runs[i]->result.name);
        compared += baseline != NULL;
    }
    if (compared)
        return 0;
    return error_set(error,
                     "nothing to compare %s with: no other passing result has its name, backend, "
                     "collective and ranks; run it again, or name two ids",
                     runs[count - 1]->id);
}

/* The newest of the same run and hosts, else of the same run, else of any; NULL unless later. */
static const struct entry *latest_for(const struct history *history, const struct entry *before)
{
    const struct entry *best = NULL;
    int best_likeness = -1;
    for (size_t i = history->count; i-- > 0;) {
        const struct entry *entry = &history->entries[i];
        if (!entry->series || entry == before || entry->was_interrupted)
            continue;
        int likeness = strcmp(entry->result.name, before->result.name) == 0;
        likeness += likeness &&
                    (before->result.hosts.count > 1 || strcmp(entry->series, before->series) == 0);
        if (likeness > best_likeness) {
            best_likeness = likeness;
            best = entry;
        }
    }
    return best && best > before ? best : NULL;
}

static int compare_named(struct invocation *invocation, const struct history *history,
                         const struct entry *before, struct error *error)
{
    const struct string_list *ids = &invocation->options.operands;
    const struct entry *after = ids->count == 2 ? find_stored_run(history, ids->items[1], error)
                                                : latest_for(history, before);
    if (ids->count == 1) {
        history_warn(history, &invocation->findings);
        check_is_current(invocation, history);
    }
    if (ids->count == 1 && !after)
        return error_set(error, "%s has no later result to compare with; name two ids, or none",
                         before->id);
    if (!after)
        return -1;
    const char *obstacle = comparison_obstacle(&before->result, &after->result);
    if (obstacle)
        return error_set(error, "%s and %s differ in their %s, so their figures cannot be compared",
                         before->id, after->id, obstacle);
    compare_pair(invocation, history, before, after);
    return 0;
}

static int compare(struct invocation *invocation, const struct history *history, bool marks,
                   struct error *error)
{
    const struct string_list *ids = &invocation->options.operands;
    AUTO_FREE const struct entry **runs = xcalloc(history->count + 1, sizeof(*runs));
    const char *id = ids->count ? ids->items[0] : NULL;
    const struct entry *first = id ? find_stored_run(history, id, error) : NULL;
    /* A run's only result is still compared with a later run of another name. */
    bool is_name = first && ids->count == 1 && !marks && entry_is_named(first, id) &&
                   !latest_for(history, first);
    size_t count = 0;
    if (is_name)
        count = keep_last_repeats(runs, history_batch(history, first, runs), id);
    else if (!id)
        count = keep_last_repeats(runs, last_batch(invocation, history, runs, error), NULL);
    else if (first)
        runs[count++] = first;
    if (!count)
        return -1;
    if (marks)
        return mark(invocation, history, runs, count, error);
    return id && !is_name ? compare_named(invocation, history, runs[0], error)
                          : compare_with_baselines(invocation, history, runs, count, error);
}

int command_compare(struct invocation *invocation, struct error *error)
{
    bool sets = option(invocation, OPTION_SET_BASELINE);
    bool clears = option(invocation, OPTION_CLEAR_BASELINE);
    if (sets && clears)
        return error_set(error, "give --set-baseline or --clear-baseline, not both");
    if (invocation->options.operands.count > (sets || clears ? 1 : 2))
        return error_set(error, "compare takes two ids at most, and one to mark a baseline");
    AUTO(history) history = {0};
    if (stored_load(invocation, &history, error) < 0)
        return -1;
    return compare(invocation, &history, sets || clears, error);
}
