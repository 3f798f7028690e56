/*
 * What the stand-ins for NVML, libcuda and libnccl share. Their GPUs are those of the host's
 * made-up bus, and each file in a GPU's folder nvml/ replaces one of an H100's properties.
 *
 *   PRETEND_STUCK, PRETEND_CRASH   the function that never returns, or that crashes
 *   PRETEND_FAILS, PRETEND_CODE    the function that fails, and what it returns
 *   PRETEND_BUSY, PRETEND_WRONG    the GPU that has another job, or that corrupts its results
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/memory.h"

/* NVML's own name for what a handle points to. */
struct nvmlDevice_st {
    int index;
    char address[sizeof("0000:00:00.0")];
    bool has_context;
};

extern struct nvmlDevice_st gpus[16];

/* Returns how many there are. */
int find_gpus(void);

/* The first line of a file in the GPU's folder, until the next call. */
const char *gpu_text(const struct nvmlDevice_st *gpu, const char *file, const char *otherwise);
int gpu_number(const struct nvmlDevice_st *gpu, const char *file, int otherwise);

/* A variable's number, or -1. */
int setting(const char *name);

/* Plants the faults above, and returns the function's result. */
int result_of(const char *function);
