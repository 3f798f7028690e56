/* How much of a GPU's memory the tests take. */
#pragma once

#include <stdint.h>

#include "kernels/shapes.h"

enum {
    BUDGET_STEP = 2 * PATTERN_BLOCK_BYTES, /* so that a half is whole blocks */
    SMALLEST_BUDGET = 3 * TILE * TILE * sizeof(double),
};

static inline uint64_t budget_of_own_memory(uint64_t free)
{
    return free / 10 * 9 / BUDGET_STEP * BUDGET_STEP;
}

/* Where it is the host's too, as on a DGX Spark, which freezes when it runs out: half, or none. */
static inline uint64_t budget_of_shared_memory(uint64_t available)
{
    return available < UINT64_C(8) << 30 ? 0 : available / 2 / BUDGET_STEP * BUDGET_STEP;
}
