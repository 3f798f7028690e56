#pragma once

#include "logs/job_outcome.h"
#include "model/result.h"

/*
 * Sets `complete` and `passed`, and explains a failure in `findings`. A run passes only when it
 * reached its end with the expected ranks, no wrong value, and a peak of at least `min_busbw`.
 */
void result_conclude(struct result *result, const struct job_outcome *outcome, double min_busbw,
                     const char *logs, struct findings *findings);
