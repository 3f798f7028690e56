/*
 * No controller sees a detached job reach its time limit. So each host samples the job's last
 * seconds into a file beside its logs, with the frames of common/live.h, for `jobs` to judge later.
 */
#pragma once

#include <sys/types.h>

#include "../support/task.h"

struct last_look {
    double start; /* on the keeper's clock; 0: never, or done */
    struct span probe;
    pid_t pid;
};

struct last_look last_look_plan(double limit_seconds, struct span probe);

/* Starts it once its time has come. */
void last_look_advance(struct last_look *look, const struct site *site, const char *id, double now);

/* Before the ranks are told to end, since what they do then is no evidence. */
void last_look_end(struct last_look *look);
