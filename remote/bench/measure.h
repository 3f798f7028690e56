/* Times and checks collectives over one group of processes. It prints nothing. */
#pragma once

#include <mpi.h>

#include "engine.h"
#include "pattern.h"
#include "report.h"

/* Measures one datatype and reduction, at any size that the engine's buffers hold. */
struct meter;

/* `engine` is connected to `group`. It and `options` must outlive the meter. */
NEVER_NULL struct meter *meter_create(struct engine *engine, MPI_Comm group,
                                      const struct options *options, const struct shape *shape);
void meter_destroy(struct meter *meter);

/*
 * All of the group call these. A failure is this process's alone: the others may be waiting
 * for it, so the caller must end the job.
 */
int meter_warm_up(struct meter *meter, size_t bytes, struct error *error);

/* Warms up too. Every process gets the same row, to release. */
int meter_measure(struct meter *meter, size_t bytes, struct row *row, struct error *error);

/* The parts of that, out of place and for this process alone. The second adds to `*wrong`. */
int meter_time(struct meter *meter, size_t bytes, int calls, double *seconds, struct error *error);
int meter_check(struct meter *meter, size_t bytes, uint64_t *wrong, struct error *error);
