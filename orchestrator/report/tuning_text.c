/* What `tune` prints. All but the settings are comments, so the whole of it can be pasted. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/console.h"
#include "common/units.h"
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
    console_print(STDOUT_FILENO, STYLE_FAINT, ";\n; %10s %23s %19s\n", "", "time (us)",
                  "busbw (GB/s)");
    console_print(STDOUT_FILENO, STYLE_FAINT, "; %10s %11s %11s %9s %9s %8s\n", "size", "before",
                  "after", "before", "after", "speed");
    for (size_t i = 0; i < tuning->first.row_count; i++) {
        const struct row *row = &tuning->first.rows[i];
        double before = tune_sample_time(&plan->before, i);
        double after = tune_sample_time(&plan->after, i);
        console_print(STDOUT_FILENO, after > before ? STYLE_WARNING : STYLE_PLAIN,
                      "; %10s %11.1f %11.1f %9.3f %9.3f %8s%s%s\n", size_to_text(row->bytes).text,
                      before, after, tuning_busbw(tuning, &plan->before, i),
                      tuning_busbw(tuning, &plan->after, i), gain_to_text(log(before / after)).text,
                      *row->variant ? "  " : "", row->variant);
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
    char *settings = tune_choice_text(&plan->choice);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "; The nearest was %s: %s in %zu fresh pair%s, ",
                  settings, gain_to_text(plan->gain).text, plan->after.count,
                  plural(plan->after.count));
    if (plan->gain > plan->needed_gain && plan->after.count > 1)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "but too much slower at some sizes.\n");
    else
        console_print(STDOUT_FILENO, STYLE_PLAIN, "too little to tell from noise.\n");
    free(settings);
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
