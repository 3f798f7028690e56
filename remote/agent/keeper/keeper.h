/*
 * A launch's keeper on one host. It is no descendant of the agent that made it, so it outlives the
 * connection; but unless the job is detached, it ends the job when the controller is gone.
 *
 *   controller ── link ──> keeper ──> runner ──> mpirun or its daemon ──> ranks
 *                            ├──> scribe ──> PREFIX/jobs/ID/HOST/
 *                            └─── the other hosts' keepers
 *
 * Whichever keeper sees a reason to end the job tells the hub, and the hub tells all. One that
 * cannot tell the hub loses it, and is lost to it, so the job ends everywhere in that case too.
 */
#pragma once

#include "runner.h"

/* With TASK_START_KEEPER's arguments. Its socket listens when this returns. */
int keeper_spawn(const struct site *site, struct wire_reader arguments,
                 container_start_f *start_container, struct error *error);
