/*
 * The collectives on CPU memory, as rings and chains. Each rank then sends exactly what the bus
 * bandwidth formulas assume, which MPI's own collectives do not promise. They also lack 16-bit
 * floats, averages and counts past 2^31.
 */
#pragma once

#include "host_pipeline.h"

/* Returns when this rank's buffers are done with. What it sent may still be on its way. */
void host_collective_run(struct pipeline *pipeline, const struct shape *shape,
                         struct buffers buffers);
