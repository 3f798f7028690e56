/* What `tune` found. In the text all but the settings are comments, so it can be pasted whole. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/console.h"
#include "common/units.h"
#include "model/json.h"
#include "model/wording.h"
#include "report/tuning.h"

struct gain_text gain_to_text(double gain)
{
    struct gain_text result;
    if (exp(gain) >= 2)
        snprintf(result.text, sizeof(result.text), "x%.2f", exp(gain));
    else
        snprintf(result.text, sizeof(result.text), "%+.1f%%",
                 fabs(gain) < 0.0005 ? 0 : expm1(gain) * 100);
    return result;
}

static void print_table(const struct tuning *tuning)
{
    const struct tune_plan *plan = &tuning->plan;
    const struct row *peak = result_peak(&tuning->first);
    struct rate_unit unit = rate_unit_for(peak ? peak->out_of_place.busbw : 0);
    console_print(STDOUT_FILENO, STYLE_FAINT, ";\n; %34s %12s (%4s)\n", "time (us)", "busbw",
                  unit.name);
    console_print(STDOUT_FILENO, STYLE_FAINT, "; %10s %11s %11s %9s %9s %8s\n", "size", "before",
                  "after", "before", "after", "speed");
    for (size_t i = 0; i < tuning->first.row_count; i++) {
        const struct row *row = &tuning->first.rows[i];
        double before = tune_sample_time(&plan->before, i);
        double after = tune_sample_time(&plan->after, i);
        console_print(STDOUT_FILENO, after > before ? STYLE_WARNING : STYLE_PLAIN,
                      "; %10s %11.1f %11.1f %9s %9s %8s%s%s\n", size_to_text(row->bytes).text,
                      before, after, rate_in(unit, tuning_busbw(tuning, &plan->before, i)).text,
                      rate_in(unit, tuning_busbw(tuning, &plan->after, i)).text,
                      gain_to_text(log(before / after)).text, *row->variant ? "  " : "",
                      row->variant);
    }
}

static void print_win(const struct tuning *tuning)
{
    const struct tune_plan *plan = &tuning->plan;
    size_t sizes = tuning->first.row_count;
    console_print(STDOUT_FILENO, STYLE_GOOD,
                  "; Run %s is faster with these settings: %s over %zu size%s.\n",
                  tuning->run->name, gain_to_text(plan->gain).text, sizes, plural(sizes));
    console_print(STDOUT_FILENO, STYLE_PLAIN,
                  "; Shown by %zu fresh pairs of launches, which had to reach %s. The noise is "
                  "%.1f%%.\n",
                  plan->after.count, gain_to_text(plan->needed_gain).text, plan->noise * 100);
    print_table(tuning);
    AUTO_FREE char *section = env_edit_section(&tuning->edit);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s", section);
}

static void print_no_win(const struct tuning *tuning)
{
    const struct tune_plan *plan = &tuning->plan;
    console_print(STDOUT_FILENO, STYLE_GOOD, "; The %s are best for run %s%s.\n",
                  tuning_starts_from_defaults(tuning) ? "defaults" : "current settings",
                  tuning->run->name, plan->untried_count ? ", of what the budget allowed" : "");
    console_print(STDOUT_FILENO, STYLE_PLAIN,
                  "; Of %zu other setting%s, none was proven faster. The noise is %.1f%%.\n",
                  plan->tried_count, plural(plan->tried_count), plan->noise * 100);
    if (!plan->after.count)
        return;
    AUTO_FREE char *settings = tune_choice_text(&plan->choice);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "; The nearest was %s: %s in %zu fresh pair%s, ",
                  settings, gain_to_text(plan->gain).text, plan->after.count,
                  plural(plan->after.count));
    if (plan->gain > plan->needed_gain && plan->after.count > 1)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "but too much slower at some sizes.\n");
    else
        console_print(STDOUT_FILENO, STYLE_PLAIN, "too little to tell from noise.\n");
}

void tuning_print(const struct tuning *tuning)
{
    if (tuning->plan.verdict != TUNE_IMPROVED && tuning->plan.verdict != TUNE_START_IS_BEST)
        return;
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\n");
    if (tuning->plan.verdict == TUNE_IMPROVED)
        print_win(tuning);
    else
        print_no_win(tuning);
}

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
    AUTO_FREE char *block = has_won ? env_edit_section(&tuning->edit) : NULL;
    return json_pack("{s:s, s:s, s:o, s:o?, s:b, s:o, s:o, s:f, s:f, s:o, s:o, s:o, s:o}", "run",
                     tuning->run->name, "verdict", verdict_name(tuning), "env",
                     has_won ? choice_json(tuning, &plan->choice) : json_object(), "block",
                     block ? json_from_text(block) : NULL, "written", tuning->was_written,
                     "speedup", json_from_figure(has_won ? exp(plan->gain) : NAN), "noise",
                     json_from_figure(plan->noise > 0 ? plan->noise : NAN), "budget_seconds",
                     tuning->budget_seconds, "seconds", seconds, "rows", rows_json(tuning),
                     "trials", trials, "untried", untried, "logs", json_from_text(tuning->logs));
}
