#pragma once

#include "deploy/operation.h"

/* What facts.json holds, with each host's variables for `run`, which may be NULL. */
json_t *store_describe_hosts(const struct operation *operation, struct node *const *nodes,
                             size_t count, const struct run *run);
