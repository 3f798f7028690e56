/*
 * No controller sees a detached job reach its time limit. So each host samples the job's last
 * seconds into a file beside its logs, with the frames of common/live.h, for `jobs` to check later.
 */
#pragma once

#include <sys/types.h>

#include "../support/task.h"

struct last_samples {
    double start; /* on the keeper's clock; 0: never, or done */
    struct span probe;
    pid_t pid;
};

struct last_samples last_samples_plan(double limit_seconds, struct span probe);

/* Starts it once its time has come. */
void last_samples_advance(struct last_samples *samples, const struct site *site, const char *id,
                          double now);

/* Before the ranks are told to end, since what they do then is no evidence. */
void last_samples_end(struct last_samples *samples);
