/* From each launch's result to a trial for the planner. */
#include <math.h>
#include <stdlib.h>

#include "analysis/tune_summary.h"

/* Ending a launch that has run out of time takes a moment, which the budget must cover. */
#define ENDING_SECONDS 1.0

void tuning_begin(struct tuning *tuning, const struct check *check, int gpus)
{
    tuning->edit = (struct env_edit){.cluster = check->cluster, .run = tuning->run};
    tune_problem_read(&tuning->problem, check, tuning->run, gpus);
    tuning->problem.budget_seconds =
        tuning->budget_seconds - fmin(ENDING_SECONDS, tuning->budget_seconds / 10);
    tune_plan_next(&tuning->problem, NULL, 0, &tuning->plan);
}

double tuning_time_limit(const struct tuning *tuning)
{
    return fmin(tuning->run->timeout_seconds, tuning->plan.limit_seconds);
}

/* A size too small to share out among the ranks moves nothing, and its time is only jitter. */
static void drop_empty_rows(struct result *result)
{
    size_t kept = 0;
    for (size_t i = 0; i < result->row_count; i++)
        if (result->rows[i].bytes && result->rows[i].out_of_place.time_us > 0)
            result->rows[kept++] = result->rows[i];
    result->row_count = kept;
}

static bool has_same_sizes(const struct result *first, const struct result *result)
{
    bool same = first->row_count == result->row_count;
    for (size_t i = 0; i < result->row_count && same; i++)
        same = first->rows[i].bytes == result->rows[i].bytes;
    return same;
}

static enum tune_outcome outcome_of(const struct tuning *tuning, const struct result *result,
                                    bool is_late, struct findings *findings)
{
    if (result_wrong_values(result) > 0)
        return TUNE_WRONG;
    if (!result->passed)
        return is_late ? TUNE_TIMED_OUT : TUNE_CRASHED;
    if (!result->row_count || result_wrong_values(result) < 0)
        findings_add(findings, SEVERITY_ERROR, FINDING_TUNE_UNCHECKED, NULL,
                     "make it check its values, or tune a run without `program`",
                     "run %s prints no table of checked values", tuning->run->name);
    else if (tuning->first.row_count && !has_same_sizes(&tuning->first, result))
        findings_add(findings, SEVERITY_ERROR, FINDING_TUNE_UNCHECKED, NULL,
                     "lower max_bytes, so that the GPUs' memory does not limit the sweep",
                     "run %s measured other sizes than at first", tuning->run->name);
    else
        return TUNE_MEASURED;
    return TUNE_CRASHED;
}

static char *describe_failure(const struct tune_trial *trial, const struct findings *findings)
{
    if (trial->outcome == TUNE_WRONG)
        return xstrdup("gave wrong values");
    if (trial->outcome == TUNE_TIMED_OUT)
        return xformat("hung or crawled, and was ended after %.0f s", trial->seconds);
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity == SEVERITY_ERROR)
            return xformat("failed: %s", findings->items[i].message);
    return xstrdup("failed");
}

static void note_failure(struct tuning *tuning, const struct tune_trial *trial,
                         const struct findings *findings)
{
    bool is_cut_short = trial->outcome == TUNE_TIMED_OUT && tuning->plan.is_limit_short &&
                        tuning->plan.limit_seconds < tuning->run->timeout_seconds;
    bool has_failed = trial->outcome != TUNE_MEASURED && !is_cut_short;
    string_list_adopt(&tuning->dropped_texts,
                      has_failed ? describe_failure(trial, findings) : xstrdup(""));
    if (has_failed && !tune_choice_changes(&trial->choice))
        findings_merge(&tuning->start_findings, findings);
}

static void list_changes(struct tuning *tuning)
{
    const struct tune_choice *winner = &tuning->plan.choice;
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++) {
        const char *chosen = winner->values[i];
        if (!chosen)
            continue;
        const char *value = tune_assignment(&tuning->problem, i, chosen);
        *APPEND(tuning->edit.changes, tuning->edit.change_count) =
            (struct env_change){tune_variables[i], value, value && !*chosen};
    }
}

void tuning_take(struct tuning *tuning, const struct check *check, struct result *result,
                 struct findings *findings, double seconds)
{
    drop_empty_rows(result);
    struct tune_trial *trial = APPEND(tuning->trials, tuning->trial_count);
    *trial = (struct tune_trial){
        .choice = tuning->plan.choice,
        .outcome = outcome_of(tuning, result, seconds >= tuning_time_limit(tuning), findings),
        .seconds = seconds};
    note_failure(tuning, trial, findings);
    if (trial->outcome == TUNE_MEASURED)
        tune_trial_read(trial, check, result);
    if (trial->outcome == TUNE_MEASURED && !tuning->first.row_count) {
        tune_problem_learn(&tuning->problem, result);
        tuning->first = *result;
        *result = (struct result){0};
    }
    tune_plan_next(&tuning->problem, tuning->trials, tuning->trial_count, &tuning->plan);
    if (tuning->plan.stage == TUNE_DONE && tuning->plan.verdict == TUNE_IMPROVED)
        list_changes(tuning);
}

void tuning_release(struct tuning *tuning)
{
    for (size_t i = 0; i < tuning->trial_count; i++)
        free(tuning->trials[i].log_times);
    free(tuning->trials);
    tune_problem_release(&tuning->problem);
    result_release(&tuning->first);
    findings_release(&tuning->start_findings);
    string_list_release(&tuning->dropped_texts);
    free(tuning->edit.changes);
    free(tuning->logs);
}

bool tuning_starts_from_defaults(const struct tuning *tuning)
{
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++)
        if (tuning->problem.own[i].value)
            return false;
    return true;
}

double tuning_busbw(const struct tuning *tuning, const struct tune_sample *sample, size_t size)
{
    const struct row *row = &tuning->first.rows[size];
    double factor = tuning->first.ranks
                        ? collective_bus_factor(tuning->first.collective, tuning->first.ranks)
                        : NAN;
    return (double)row->bytes * factor / tune_sample_time(sample, size) / 1e3;
}
