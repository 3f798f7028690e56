/* run --repeat and --duration. */
#pragma once

#include "commands/commands.h"

/* Zero where there is no such limit. */
struct soak_limits {
    uint64_t repeats;
    double seconds;
};

int soak_read_limits(const struct invocation *invocation, struct soak_limits *limits,
                     struct error *error);

/* Does the runs in turn until a limit, a signal or a lost host, and then gives the percentiles. */
void soak_runs(struct invocation *invocation, const struct run *const *runs, size_t count,
               const struct soak_limits *limits);
