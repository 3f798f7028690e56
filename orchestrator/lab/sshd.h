/* One host: a child process that sets up its namespaces and becomes sshd. */
#pragma once

#include <sys/types.h>

#include "layout.h"

/* Starts the host, which dies with this process. `report` is a descriptor for sshd_await. */
pid_t sshd_spawn(const struct lab_layout *layout, size_t index, int *report, struct error *error);

/* Waits until the host listens, and closes `report`. */
int sshd_await(const struct lab_layout *layout, size_t index, int report, struct error *error);
