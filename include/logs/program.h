/* Reads the table of the user's own nccl-tests, as [run] program names it, while its job runs. */
#pragma once

#include "config/cluster.h"
#include "logs/job_outcome.h"
#include "model/result.h"

struct program;

/* Fills `result`. Its findings point to the folder `logs`. */
NEVER_NULL struct program *program_create(const struct run *run, const char *logs,
                                          struct result *result);

/* Takes lines of a rank's output, and brings the result up to date. */
void program_take_output(struct program *program, const char *host, const char *lines, size_t size);

/*
 * Completes the result after the job, and frees `program`. Returns false if it did not do what was
 * asked of it at all, which `findings` then tells, and which leaves nothing else to check.
 */
bool program_finish(struct program *program, const struct job_outcome *outcome,
                    struct findings *findings);
