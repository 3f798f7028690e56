#pragma once

#include "commands/commands.h"

/* check --replay. Without a cluster file, the recording's own becomes the invocation's. */
int replay_check(struct invocation *invocation, struct error *error);

/* Adds what was chosen for a host to its object in the JSON. */
void check_describe_host(json_t *object, const struct facts *planned, const struct host_plan *plan);
