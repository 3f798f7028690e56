/* Measures every row that the options ask for, while the group's first process reports them. */
#pragma once

#include <mpi.h>

#include "engine.h"

enum sweep_outcome {
    SWEEP_PASSED,
    SWEEP_WRONG_VALUES, /* on every process; the error names the host that had them first */
    SWEEP_BROKEN,       /* on this process alone; the caller must end the job */
};

/* Lowers the options' sizes where they do not fit in memory. */
enum sweep_outcome sweep_run(struct engine *engine, MPI_Comm group, struct options *options,
                             struct error *error);
