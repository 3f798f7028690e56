/* The search for slow and broken hosts, from its first launch to its stored result. */
#pragma once

#include "analysis/isolate.h"
#include "deploy/operation.h"

/* Returns the members for --json, which the caller releases; or NULL, with a finding. */
json_t *isolation_run(struct operation *operation, bool all_pairs, const char *command_line);

/* The same within another command. It stores only logs, and the members have `measurements`. */
json_t *isolation_run_within(struct operation *operation, enum search_depth depth,
                             const char *logs);

/* NCCL, unless every run in the cluster file measures the network alone. */
enum backend isolation_backend(const struct operation *operation);
