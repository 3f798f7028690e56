/* Keeping out of the way of a launch that is running. */
#pragma once

#include "deploy/operation.h"

/* An exec keeps its files too, but may run beside a measurement: it often is there to watch. */
#define EXEC_ID_START "exec-"

/* The arguments by which a host records a TASK_JOB or TASK_USER_EXEC; with a NULL id, it does not.
 */
void running_put_identity(const struct operation *operation, const char *id, const char *command,
                          bool detaches, struct buffer *arguments);

/* Adds an error to `found` for each launch on these hosts. */
void running_jobs_find(struct operation *operation, struct node *const *nodes, size_t count,
                       struct findings *found);

/* Fails the hosts that these errors name, and returns false; with --force, only warns. */
bool busy_hosts_allow(struct operation *operation, struct findings *found);

/* The same for what runs under every host's prefix, also those of hosts that share it. */
bool running_jobs_allow_removal(struct operation *operation);
