/* nccl-probe's parts. See common/probe.h for what it tells the agent. */
#pragma once

#include <stdbool.h>

#include "common/memory.h"

/* Sends one fact at once, since the next call may never return. */
PRINTF_LIKE(2) void tell(const char *key, const char *format, ...);
PRINTF_LIKE(3) void tell_of_gpu(unsigned gpu, const char *key, const char *format, ...);

/* Names the call that follows. */
void calling(const char *name);

/* Sets the function pointer at `pointer`, to NULL if the library lacks the symbol. */
void bind_function(void *library, const char *name, void *pointer);

/* NVML's handle, or NULL. */
struct nvml_gpu *gpu_open(const char *address);

/* Tells the generation and width that its PCIe link has now. Returns whether it could do more. */
bool tell_link(struct nvml_gpu *gpu);

/* Each ends by telling its outcome. */
void ask_driver(void);
void exercise_gpu(int ordinal, char *const *spared);

/* Returns only if the driver cannot be asked. */
void watch_gpus(void);
