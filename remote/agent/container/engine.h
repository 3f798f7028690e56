/* Docker's and Podman's command lines. */
#pragma once

#include "../support/task.h"

/*
 * Runs ENGINE with the space-separated `words` and then `last`, unless that is NULL. Returns what
 * it printed, trimmed, or NULL with what it printed as an error.
 */
char *engine_run(const char *engine, const char *words, const char *last, struct error *error);

/* For the supervisor of a TASK_CONTAINER that ended badly: its container may still exist. */
void container_remove(struct task_call *call);
