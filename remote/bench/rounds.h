/*
 * --groups: rank 0 reads a round from each line of its input, and tells each group's first process,
 * which tells the others and reports. No step involves a process outside the group, so one that
 * hangs holds up only its own.
 */
#pragma once

#include "engine.h"

enum rounds_outcome {
    ROUNDS_DONE,
    ROUNDS_BAD_INPUT, /* on rank 0, which has told the others to end */
    ROUNDS_BROKEN,    /* on this process alone; the caller must end the job */
};

enum rounds_outcome rounds_run(struct engine *engine, const struct options *options,
                               struct error *error);

/* From now on a record every second shows that this process is not frozen. */
void rounds_start_pulse(int records_fd);
