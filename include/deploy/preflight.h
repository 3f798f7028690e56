/* Applying the rules to the hosts, as their plans would leave them. */
#pragma once

#include "deploy/hardware.h"

/* The usable nodes as the rules see them. The caller frees the array. */
NEVER_NULL struct checked_host *preflight_hosts(const struct operation *operation, size_t *count);

/* Adds what these rules find. An error makes its hosts unfit, or with `force` becomes a warning. */
void preflight_apply(struct operation *operation, void (*rules)(const struct check *));
