/* One GPU through CUDA's driver. Any failure is told, and ends the child. */
#pragma once

#include "children.h"
#include "common/burn.h"
#include "cuda_calls.h"
#include "pattern.h"

#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
extern struct cuda {
    CUDA_CALLS(DECLARE)
} cuda;
#undef DECLARE

#define TRY_CUDA(name, ...)                                                                        \
    (call_begin(#name), call_end(cuda.name ? cuda.name(__VA_ARGS__) : CUDA_NO_FUNCTION))
#define CUDA(name, ...) cuda_require(#name, TRY_CUDA(name, __VA_ARGS__))

void cuda_require(const char *call, int code);

/* Of the work that is queued between its start and its stop, by the GPU's own clock. */
struct stopwatch {
    void *start;
    void *stop;
};

struct gpu {
    int device;
    void *context;
    void *stream;
    void *fill;
    void *check;
    uint64_t tally;
    struct stopwatch stopwatch;
    uint64_t memory; /* all tests share this allocation */
    size_t memory_size;
};

/* `visible` lists UUIDs, with commas between. Their places there are their ordinals. */
void cuda_start(const char *visible);

/* Makes its context current. It leaves `memory` to the caller. */
void gpu_open(struct gpu *gpu, int ordinal);
int gpu_attribute(const struct gpu *gpu, int attribute);

/* Has the driver compile the text. */
void *gpu_compile(const char *ptx, const char *kernel);

/* These are queued. Sizes are multiples of PATTERN_BLOCK_BYTES. */
void gpu_fill(const struct gpu *gpu, uint64_t address, size_t size, struct pattern pattern);
void gpu_check(const struct gpu *gpu, uint64_t address, size_t size, struct pattern pattern);

/* Waits for what is queued, and clears the tally. */
struct tally gpu_take_tally(const struct gpu *gpu);

struct stopwatch stopwatch_make(void);
void stopwatch_start(const struct gpu *gpu, struct stopwatch stopwatch);
void stopwatch_stop(const struct gpu *gpu, struct stopwatch stopwatch);

/* Waits for the stop. */
double stopwatch_seconds(struct stopwatch stopwatch);

void tell_speed(enum burn_speed speed, double figure);

/* From kernels.c. */
extern const char ptx_pattern[], ptx_fp64[], ptx_fp32[], ptx_fp16[], ptx_bf16[], ptx_hopper[];
