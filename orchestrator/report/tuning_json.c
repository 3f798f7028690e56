/* The member "tune" of --json. */
#include <math.h>
#include <stdlib.h>

#include "model/json.h"
#include "report/tuning.h"

/* A variable that is taken away is null. */
static json_t *choice_json(const struct tuning *tuning, const struct tune_choice *choice)
{
    json_t *variables = json_object();
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++)
        if (choice->values[i])
            json_object_set_new(
                variables, tune_variables[i],
                json_pack("s?", tune_assignment(&tuning->problem, i, choice->values[i])));
    return variables;
}

static json_t *sample_json(const struct tuning *tuning, const struct tune_sample *sample,
                           size_t size)
{
    return json_pack("{s:o, s:o}", "time_us", json_from_figure(tune_sample_time(sample, size)),
                     "busbw", json_from_figure(tuning_busbw(tuning, sample, size)));
}

static json_t *rows_json(const struct tuning *tuning)
{
    const struct tune_plan *plan = &tuning->plan;
    json_t *rows = json_array();
    for (size_t i = 0; i < tuning->first.row_count && plan->before.count; i++) {
        json_t *after =
            plan->verdict == TUNE_IMPROVED ? sample_json(tuning, &plan->after, i) : NULL;
        json_array_append_new(
            rows, json_pack("{s:I, s:o, s:o?}", "bytes", (json_int_t)tuning->first.rows[i].bytes,
                            "before", sample_json(tuning, &plan->before, i), "after", after));
    }
    return rows;
}

static json_t *trial_json(const struct tuning *tuning, const struct tune_trial *trial)
{
    static const char *const outcomes[] = {[TUNE_MEASURED] = "measured",
                                           [TUNE_CRASHED] = "failed",
                                           [TUNE_TIMED_OUT] = "timed-out",
                                           [TUNE_WRONG] = "wrong"};
    json_t *times = json_array();
    for (size_t i = 0; i < trial->size_count; i++)
        json_array_append_new(times, json_from_figure(exp(trial->log_times[i])));
    return json_pack("{s:o, s:s, s:f, s:o}", "env", choice_json(tuning, &trial->choice), "outcome",
                     outcomes[trial->outcome], "seconds", trial->seconds, "time_us", times);
}

static const char *verdict_name(const struct tuning *tuning)
{
    static const char *const names[] = {[TUNE_START_IS_BEST] = "current-best",
                                        [TUNE_IMPROVED] = "improved",
                                        [TUNE_BUDGET_TOO_SHORT] = "budget-too-short",
                                        [TUNE_START_FAILS] = "start-failed"};
    if (tuning->plan.verdict == TUNE_START_IS_BEST && tuning_starts_from_defaults(tuning))
        return "defaults-best";
    return names[tuning->plan.verdict];
}

json_t *json_from_tuning(const struct tuning *tuning)
{
    const struct tune_plan *plan = &tuning->plan;
    if (plan->verdict == TUNE_HOST_BACKEND || plan->verdict == TUNE_ONE_GPU)
        return json_pack("{s:s, s:s, s:{}, s:b}", "run", tuning->run->name, "verdict",
                         "nothing-to-tune", "env", "written", false);
    bool has_won = plan->verdict == TUNE_IMPROVED;
    json_t *trials = json_array();
    json_t *untried = json_array();
    double seconds = 0;
    for (size_t i = 0; i < tuning->trial_count; i++) {
        json_array_append_new(trials, trial_json(tuning, &tuning->trials[i]));
        seconds += tuning->trials[i].seconds;
    }
    for (size_t i = 0; i < plan->untried_count; i++)
        json_array_append_new(untried, choice_json(tuning, &plan->untried[i]));
    char *block = has_won ? env_edit_section(&tuning->edit) : NULL;
    json_t *object =
        json_pack("{s:s, s:s, s:o, s:o?, s:b, s:o, s:o, s:f, s:f, s:o, s:o, s:o, s:o}", "run",
                  tuning->run->name, "verdict", verdict_name(tuning), "env",
                  has_won ? choice_json(tuning, &plan->choice) : json_object(), "block",
                  block ? json_from_text(block) : NULL, "written", tuning->was_written, "speedup",
                  json_from_figure(has_won ? exp(plan->gain) : NAN), "noise",
                  json_from_figure(plan->noise > 0 ? plan->noise : NAN), "budget_seconds",
                  tuning->budget_seconds, "seconds", seconds, "rows", rows_json(tuning), "trials",
                  trials, "untried", untried, "logs", json_from_text(tuning->logs));
    free(block);
    return object;
}
