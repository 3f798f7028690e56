/* Matrix products of one type, repeated and checked. */
#pragma once

#include "gpu.h"
#include "values.h"

struct products {
    enum value_type type;
    void *kernel; /* NULL: the GPU lacks this type */
    bool is_for_hopper;
    unsigned size;
    unsigned blocks, threads, shared_bytes;
    uint64_t a, b, c;
    struct tensor_map map_a, map_b;

    uint64_t digest;
    double operations; /* these three are of the usual range alone */
    double gpu_seconds;
    double wall_seconds;
};

void products_prepare(struct products *products, const struct gpu *gpu, enum value_type type);

/*
 * Repeats one product for `seconds`, or until the reference has checked it, and tells of what is
 * wrong. Every GPU has the same values in a round. `scratch` holds SCRATCH_ROWS rows of results.
 */
void products_run(struct products *products, const struct gpu *gpu, enum value_range range,
                  unsigned round, double seconds, void *scratch);

enum {
    SCRATCH_ROWS = 32
};
