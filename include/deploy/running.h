/* Keeping out of the way of a launch that is running. */
#pragma once

#include "deploy/operation.h"

/* Adds an error to `found` for each launch on these hosts. */
void running_jobs_find(struct operation *operation, struct node *const *nodes, size_t count,
                       struct findings *found);

/* Fails the hosts that these errors name, and returns false; with --force, only warns. */
bool busy_hosts_allow(struct operation *operation, struct findings *found);

/* The same for the launches under every host's prefix, also those of hosts that share it. */
bool running_jobs_allow_removal(struct operation *operation);
