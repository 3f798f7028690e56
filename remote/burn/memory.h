/* A GPU's memory, and the copies within it and to the host. Each tells what it finds. */
#pragma once

#include "gpu.h"

/* Takes what budget.h allows, as `gpu->memory`. */
void memory_take(struct gpu *gpu);

/* Writes and checks patterns over all of it for `seconds`, and each bit both ways at least. */
void memory_test_patterns(const struct gpu *gpu, unsigned round, double seconds);

void memory_measure_copies(const struct gpu *gpu);

/* Page-locked memory of the host. */
struct pinned {
    void *words;
    size_t size;
};

struct pinned memory_pin(const struct gpu *gpu);
void memory_measure_host_copies(const struct gpu *gpu, struct pinned host);

/* The seconds of the fastest of a few copies between addresses. Wrong words go to the tally. */
double memory_time_copies(const struct gpu *gpu, uint64_t to, uint64_t from, size_t size);
