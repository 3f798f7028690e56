/* One search for better settings: what each launch showed, and the findings that follow. */
#pragma once

#include "analysis/tune.h"
#include "config/env_edit.h"

/* It starts zeroed, but for the first two members. */
struct tuning {
    const struct run *run;
    double budget_seconds;
    char *logs; /* has a folder for each trial, numbered from 1 */

    struct tune_problem problem;
    struct tune_trial *trials;
    size_t trial_count;
    struct result first;              /* of the first measured trial: the sizes of all */
    struct findings start_findings;   /* why the start failed, if it did */
    struct string_list dropped_texts; /* for each trial: why its setting was dropped, or "" */
    struct tune_plan plan;

    struct env_edit edit; /* has changes only for a proven winner */
    bool was_written;
};

/* Plans the first trial. `check` has the run's hosts, and `gpus` is its most on one. */
void tuning_begin(struct tuning *tuning, const struct check *check, int gpus);

/* How long the planned trial may take. */
double tuning_time_limit(const struct tuning *tuning);

/* Takes what the planned trial gave, and plans the next. It may take `result` over, and zero it. */
void tuning_take(struct tuning *tuning, const struct check *check, struct result *result,
                 struct findings *findings, double seconds);

void tuning_add_findings(const struct tuning *tuning, struct findings *findings);
void tuning_release(struct tuning *tuning);

/* At one of the sizes, in GB/s. */
double tuning_busbw(const struct tuning *tuning, const struct tune_sample *sample, size_t size);

/* Whether the user has set none of the variables. */
bool tuning_starts_from_defaults(const struct tuning *tuning);
