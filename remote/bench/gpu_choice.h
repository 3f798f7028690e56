/* Which GPUs a process takes, and what they are. */
#pragma once

#include <mpi.h>

#include "device.h"
#include "gpu_libraries.h"

/*
 * Finds the first of this process's `gpus` consecutive GPUs. All of `job` call it, and it may fail
 * on only some of them.
 */
int gpu_choose_first(const struct cuda_api *cuda, MPI_Comm job, int gpus, int *first,
                     struct error *error);

/* Fills in the parts of `device` that CUDA knows. */
int gpu_describe(const struct cuda_api *cuda, int index, CUdevice *handle, struct device *device,
                 struct error *error);
