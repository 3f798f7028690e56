/* From each launch's result to a trial for the planner, and from the search to findings. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/tune_summary.h"

enum {
    NAMED_UNTRIED = 6,
};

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
        return xformat("hung or was very slow, and was ended after %.0f s", trial->seconds);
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
        tuning->first = TAKE(*result);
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

/* "NCCL_PROTO=LL (in /etc/nccl.conf)" */
static char *own_setting_text(const struct tuning *tuning, size_t variable)
{
    const struct tune_setting *own = &tuning->problem.own[variable];
    const char *origin = own->origin ? own->origin : tuning->edit.cluster->path;
    return xformat("%s=%s (in %s)", tune_variables[variable], own->value,
                   strcmp(origin, "environment") == 0 ? "the login's environment" : origin);
}

/* Those of the user's settings that the choice changes. */
static char *own_settings_text(const struct tuning *tuning, const struct tune_choice *choice)
{
    AUTO(string_list) texts = {0};
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++)
        if (choice->values[i] && tuning->problem.own[i].value)
            string_list_adopt(&texts, own_setting_text(tuning, i));
    return string_list_join(&texts, " with ");
}

static void blame(const struct tuning *tuning, const struct tune_choice *culprits, double harm,
                  struct findings *findings)
{
    AUTO_FREE char *settings = own_settings_text(tuning, culprits);
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++) {
        const struct string_list *hosts = &tuning->problem.own[i].hosts;
        for (size_t j = 0; culprits->values[i] && j < hosts->count; j++)
            findings_add(findings, tuning->was_written ? SEVERITY_NOTE : SEVERITY_WARNING,
                         FINDING_TUNE_SETTING_HURTS, hosts->items[j],
                         tuning->was_written ? "the cluster file now undoes it for that run"
                                             : "the printed block undoes it for that run",
                         "%s costs run %s %.0f%% of its speed", settings, tuning->run->name,
                         -expm1(-harm) * 100);
    }
}

static void report_harm(const struct tuning *tuning, struct findings *findings)
{
    const struct tune_plan *plan = &tuning->plan;
    bool is_explained = false;
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++) {
        struct tune_choice alone = {0};
        alone.values[i] = plan->choice.values[i];
        if (alone.values[i] && plan->harm[i] > 0) {
            blame(tuning, &alone, plan->harm[i], findings);
            is_explained = true;
        }
    }
    if (is_explained)
        return;
    /* One change alone, or several that were not told apart, have the whole gain. */
    bool has_new_setting = false;
    bool keeps_removals = true;
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++) {
        has_new_setting |= plan->choice.values[i] && !tuning->problem.own[i].value;
        keeps_removals &= plan->choice.values[i] || !plan->removals.values[i];
    }
    if (!has_new_setting)
        blame(tuning, &plan->choice, plan->gain, findings);
    else if (keeps_removals)
        blame(tuning, &plan->removals, plan->removals_gain, findings);
}

static void report_dropped(const struct tuning *tuning, struct findings *findings)
{
    for (size_t i = 0; i < tuning->trial_count; i++) {
        const struct tune_trial *trial = &tuning->trials[i];
        if (!*tuning->dropped_texts.items[i] || !tune_choice_changes(&trial->choice))
            continue;
        AUTO_FREE char *settings = tune_choice_text(&trial->choice);
        AUTO_FREE char *fix = xformat("see the logs in %s/%zu", tuning->logs, i + 1);
        findings_add(findings, trial->outcome == TUNE_WRONG ? SEVERITY_WARNING : SEVERITY_NOTE,
                     FINDING_TUNE_DROPPED, NULL, fix, "dropped %s, which %s", settings,
                     tuning->dropped_texts.items[i]);
    }
}

static void report_untried(const struct tuning *tuning, struct findings *findings)
{
    const struct tune_plan *plan = &tuning->plan;
    AUTO(string_list) texts = {0};
    for (size_t i = 0; i < plan->untried_count && i < NAMED_UNTRIED; i++)
        string_list_adopt(&texts, tune_choice_text(&plan->untried[i]));
    if (plan->untried_count > NAMED_UNTRIED)
        string_list_addf(&texts, "%zu more", plan->untried_count - NAMED_UNTRIED);
    AUTO_FREE char *list = string_list_join(&texts, " | ");
    AUTO_FREE char *fix = xformat("--budget %.0fm should cover them",
                                  ceil((tuning->budget_seconds + plan->missing_seconds) / 60));
    findings_add(findings, SEVERITY_NOTE, FINDING_TUNE_BUDGET, NULL, fix,
                 "the budget left untried: %s", list);
}

static void report_short_budget(const struct tuning *tuning, struct findings *findings)
{
    double minutes = ceil((tuning->budget_seconds + tuning->plan.missing_seconds) / 60);
    AUTO_FREE char *fix =
        tuning->first.row_count
            ? xformat("give --budget %.0fm, or tune a run with fewer sizes or iterations", minutes)
            : xstrdup("raise --budget, or see whether `run` itself ends");
    findings_add(findings, SEVERITY_UNKNOWN, FINDING_TUNE_BUDGET, NULL, fix,
                 "nothing was tuned: %g s is too short to %s", tuning->budget_seconds,
                 tuning->first.row_count ? "learn the noise, try a setting and prove it"
                                         : "finish one launch");
}

static void report_failed_start(const struct tuning *tuning, struct findings *findings)
{
    findings_merge(findings, &tuning->start_findings);
    struct tune_choice defaults = tune_defaults(&tuning->problem);
    AUTO_FREE char *settings = own_settings_text(tuning, &defaults);
    if (tuning->plan.defaults_work)
        findings_add(findings, SEVERITY_ERROR, FINDING_TUNE_START_FAILED, NULL,
                     "take that out, and tune again", "run %s fails, but passes without %s",
                     tuning->run->name, settings);
    else if (tuning->first.row_count)
        findings_add(findings, SEVERITY_ERROR, FINDING_TUNE_START_FAILED, NULL,
                     "look for a fault that comes and goes, with `run --repeat` or `check`",
                     "nothing was tuned: run %s passed at first, and failed with the same settings "
                     "in launch %zu",
                     tuning->run->name, tuning->trial_count);
    else
        findings_add(findings, SEVERITY_ERROR, FINDING_TUNE_START_FAILED, NULL, "fix that first",
                     "nothing was tuned: run %s fails with its current settings",
                     tuning->run->name);
}

static void report_nothing(const struct tuning *tuning, struct findings *findings)
{
    bool is_alone = tuning->plan.verdict == TUNE_ONE_GPU;
    findings_add(findings, SEVERITY_WARNING, FINDING_TUNE_NOTHING, NULL,
                 is_alone ? "tune a run with two or more"
                          : "tune a run that uses NCCL, on hosts with GPUs",
                 "there is nothing to tune: run %s %s", tuning->run->name,
                 is_alone ? "has one GPU, so NCCL sends nothing"
                          : "uses the host backend, on which NCCL's settings have no effect");
}

void tuning_add_findings(const struct tuning *tuning, struct findings *findings)
{
    enum tune_verdict verdict = tuning->plan.verdict;
    if (verdict == TUNE_START_FAILS) {
        if (tuning->first.row_count && !tuning->plan.defaults_work)
            report_dropped(tuning, findings); /* one of them may have left a GPU stuck */
        report_failed_start(tuning, findings);
        return;
    }
    if (verdict == TUNE_HOST_BACKEND || verdict == TUNE_ONE_GPU)
        report_nothing(tuning, findings);
    if (verdict == TUNE_IMPROVED)
        report_harm(tuning, findings);
    report_dropped(tuning, findings);
    if (verdict == TUNE_BUDGET_TOO_SHORT)
        report_short_budget(tuning, findings);
    else if (tuning->plan.untried_count)
        report_untried(tuning, findings);
}
