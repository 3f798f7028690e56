/* What to tell of a job of ours that ran out of time, or was interrupted. */
#pragma once

#include "logs/job_outcome.h"

/* Whether it was seen to make progress at its time limit, whatever its logs say of earlier. */
bool hang_is_ruled_out(const struct job_outcome *outcome);

/* Returns false, with no finding, unless a rank stands out or the job was still at work. */
bool hang_explain(const struct job_outcome *outcome, const char *logs, struct findings *findings);

/* Names every host that was still awaited. */
void hang_blame_all(const struct job_outcome *outcome, const char *logs, struct findings *findings);

/* A line for each rank, and what NCCL said. */
void hang_describe(const struct job_outcome *outcome, struct buffer *text);
