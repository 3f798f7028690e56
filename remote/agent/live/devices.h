/* The GPUs and NICs under a running job: how they are used, and what goes wrong with them. */
#pragma once

#include "../support/task.h"
#include "common/live.h"
#include "family.h"

struct devices;

/* `probe` is nccl-probe, or empty on a host without GPUs. */
NEVER_NULL struct devices *devices_open(const struct task_call *call, struct span probe);

/* What they did since the last call. Adds a frame for each trouble that it has not yet told of. */
struct host_sample devices_sample(struct devices *devices, struct buffer *frames);

/* The GPU of one of the host's ranks, which are in their order. */
struct gpu_sample devices_gpu_of(const struct devices *devices, const struct family *ranks,
                                 size_t count, size_t index);

/* For counters, which may start again. */
static inline uint64_t growth(uint64_t before, uint64_t now)
{
    return now > before ? now - before : 0;
}
