/* Asks a job's hosts what its ranks are doing. */
#pragma once

#include "job/job.h"

struct snapshot;

/* Returns once all have answered, or after a few seconds. The answers are then in the outcome. */
NEVER_NULL struct snapshot *snapshot_take(const struct job *job, struct job_outcome *outcome);

/* Waits until the queries that got no answer have ended. Takes NULL. */
void snapshot_destroy(struct snapshot *snapshot);
