/* The system's programs that the lab needs. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* The absolute path of `name`, from PATH or an sbin folder, or NULL. */
char *lab_tool_find(const char *name);

/* Has `ip` or `tc` carry out `commands`, one a line. */
int lab_tool_run_batch(const char *name, const char *commands, struct error *error);

/* Waits for what fork returned, and tells whether it exited with status 0. */
bool lab_child_succeeds(pid_t child);
