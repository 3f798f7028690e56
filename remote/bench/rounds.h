/*
 * --groups: rank 0 reads a round from each line of its input, and tells each group's first process,
 * which tells the others and reports. No step involves a process outside the group, so one that
 * hangs holds up only its own. An empty line or the input's end ends the job.
 *
 * There is no table, and wrong values leave the exit status alone. Each `process` writes records,
 * to stdout without --records-fd:
 *
 *   ready    `host`, `bus_id`, and `memory`, which is equal for ranks on one GPU
 *   group    from its first member: `ranks`, `bytes`, `busbw`, `spread`, `wrong_processes`, and for
 *            a pair on the host backend `directions`, from that member and to it
 *   failure  `cause`; with --records-fd the process then waits to be ended, and else aborts the job
 *   pulse    every second, only with --records-fd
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
