#pragma once

#include "job/launch.h"

/* Appends the rank_setup for the job's host at `place`. */
void launch_put_setup(const struct cluster *cluster, const struct job *job, size_t place,
                      struct keeper_ports ports, struct buffer *arguments);

/* Where the others reach the job's first host. */
const char *launch_first_address(const struct job *job);
