#pragma once

#include "commands/commands.h"
#include "store/history.h"

/* Reads the cluster's stored results. It writes nothing, takes no lock and contacts nobody. */
int stored_load(const struct invocation *invocation, struct history *history, struct error *error);

/* The error for that. Returns -1. */
int stored_lacks_runs(const struct invocation *invocation, struct error *error);

/* With the lock held: a command that measures records that it began, and reads what it is
 * compared with. */
int stored_begin(struct invocation *invocation, struct error *error);

/* For the end of any command: one that was to measure records how it ended. */
int stored_end(const struct invocation *invocation, const struct findings *findings,
               struct error *error);

/* The id of the first result that the command stored, or NULL. */
const char *stored_first_id(const struct invocation *invocation);
