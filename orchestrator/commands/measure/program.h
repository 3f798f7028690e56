/* The user's own nccl-tests, as [run] program names it: its words, its table and its verdict. */
#pragma once

#include "job/job.h"
#include "model/result.h"

struct program;

/* Sets the job's words, and names the result. */
struct program *program_create(struct job *job, struct result *result);
void program_destroy(struct program *program);

void program_add_variables(const struct operation *operation, const struct job *job,
                           const struct node *node, struct environment *environment);

/* Takes lines of a rank's output, and brings the result up to date. */
void program_take_output(struct program *program, const struct node *node, const char *lines,
                         size_t size);

/*
 * Completes the result after the job. Returns false if the program did not do what was asked of it
 * at all, which `findings` then tells, and which leaves nothing else to judge.
 */
bool program_finish(struct program *program, const struct job_outcome *outcome,
                    struct findings *findings);
