/* What the children do. */
#pragma once

#include <stddef.h>

/* Asks NVML whether the GPU is free, settles, and samples it until the burn is over. */
void watch_gpu(size_t gpu);

/* Arithmetic, memory and the copies to and from the host. */
void load_gpu(size_t gpu);

/* Copies between all GPUs that have lasted, of which `first` is the first. */
void copy_between_gpus(size_t first);
