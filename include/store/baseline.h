/* What a run is compared with: the result that the user marked, or an earlier healthy one. */
#pragma once

#include "analysis/comparison.h"
#include "store/history.h"

/* Whether any is marked, told without reading the results. */
bool baselines_exist(const struct state *state);

/* The marked baseline; else an earlier pass that was no regression itself; else NULL. */
const struct entry *baseline_of(const struct history *history, const struct entry *entry);

/* Takes the mark off the runs like this one, and with `is_baseline` puts it on this one. */
int baseline_mark(const struct history *history, const struct entry *entry, bool is_baseline,
                  struct error *error);

/* A soak's last repeat stands for the whole soak. `medians` gets those repeats' numbers, or 0. */
struct comparison baseline_compare(const struct history *history, const struct entry *before,
                                   const struct entry *after, size_t medians[2]);

/* Adds a regression, or why there is no telling. */
void baseline_add_findings(const struct comparison *comparison, const struct entry *before,
                           const struct entry *after, struct findings *findings);

/* Fails a fresh result that is slower than its marked baseline. */
void baseline_check_result(const struct history *history, struct result *result,
                           struct findings *findings);

/* The same for the last command's results, which may be older than the mark. */
void baseline_check_last(struct history *history, const struct entry *last);
