/* The search for slow and broken hosts, from its first launch to its stored result. */
#pragma once

#include "deploy/operation.h"

/* Returns the members for --json, which the caller releases; or NULL, with a finding. */
json_t *isolation_run(struct operation *operation, bool all_pairs, const char *command_line);
