/* A host's GPUs, from its facts. They are numbered as nvidia-smi numbers them. */
#pragma once

#include "model/check.h"
#include "model/facts.h"

int gpu_count(const struct facts *facts);

/* The number of the GPU at this PCI address, which may be NULL; or -1. */
int gpu_at(const struct facts *facts, const char *address);

/* CUDA's number for it under this CUDA_VISIBLE_DEVICES, which may be NULL; or -1. */
int gpu_place(const struct facts *facts, const char *setting, int gpu);

/* Whether CUDA_VISIBLE_DEVICES leaves it to the ranks. */
bool gpu_is_visible(const struct facts *facts, int gpu);
int gpu_visible_count(const struct facts *facts);

/* The GPU that a host's Nth rank takes. Where that cannot be told, N. */
int gpu_of_rank(const struct facts *facts, size_t rank);

/* Whether a process computes on it, or holds a good part of its memory. */
bool gpu_is_busy(const struct facts *facts, int gpu);

/* Reports those of the first `needed` GPUs of a check's host that are busy. `run` may be NULL. */
void check_gpus_are_free(const struct check *check, size_t index, const struct run *run,
                         int needed);

/* The addresses of those that are busy. The caller releases these lists. */
struct string_list gpus_in_others_use(const struct facts *facts);

/* Those of them whose ACS sends that traffic up to the CPU. A virtual machine has none. */
struct string_list bridges_redirecting(const struct facts *facts);

/* Those whose ACS could not be read. */
struct string_list bridges_unread(const struct facts *facts);

/* Whether the GPUs wait for a fabric manager that is not running. */
bool fabric_manager_is_stopped(const struct facts *facts);
