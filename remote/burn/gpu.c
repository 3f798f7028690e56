#include "gpu.h"

#define BIND(name, ...) library_bind(#name, &cuda.name);

struct cuda cuda;

void cuda_require(const char *call, int code)
{
    const char *text = NULL;
    if (code == 0)
        return;
    TRY_CUDA(cuGetErrorString, code, &text);
    give_up(code, "%s fails: %s (CUDA error %d)", call, text ? text : "no cause given", code);
}

void cuda_start(const char *visible)
{
    setenv("CUDA_VISIBLE_DEVICES", visible, 1);
    library_open("libcuda.so.1");
    CUDA_CALLS(BIND)
    CUDA(cuInit, 0);
}

void gpu_open(struct gpu *gpu, int ordinal)
{
    void *module = NULL;
    CUDA(cuDeviceGet, &gpu->device, ordinal);
    CUDA(cuDevicePrimaryCtxRetain, &gpu->context, gpu->device);
    CUDA(cuCtxSetCurrent, gpu->context);
    CUDA(cuStreamCreate, &gpu->stream, CUDA_NON_BLOCKING_STREAM);
    CUDA(cuModuleLoadData, &module, ptx_pattern);
    CUDA(cuModuleGetFunction, &gpu->fill, module, "fill");
    CUDA(cuModuleGetFunction, &gpu->check, module, "check");
    CUDA(cuMemAlloc_v2, &gpu->tally, sizeof(struct tally));
    CUDA(cuMemsetD8Async, gpu->tally, 0, sizeof(struct tally), gpu->stream);
    gpu->stopwatch = stopwatch_make();
}

int gpu_attribute(const struct gpu *gpu, int attribute)
{
    int value = 0;
    CUDA(cuDeviceGetAttribute, &value, attribute, gpu->device);
    return value;
}

void *gpu_compile(const char *ptx, const char *kernel)
{
    void *module = NULL;
    void *function = NULL;
    CUDA(cuModuleLoadData, &module, ptx);
    CUDA(cuModuleGetFunction, &function, module, kernel);
    return function;
}

static void launch_on_pattern(const struct gpu *gpu, void *kernel, uint64_t address, size_t size,
                              struct pattern pattern)
{
    uint64_t tally = gpu->tally;
    void *arguments[] = {&address, &pattern.first, &pattern.mask, &pattern.base, &tally};
    CUDA(cuLaunchKernel, kernel, (unsigned)(size / PATTERN_BLOCK_BYTES), 1, 1, PATTERN_THREADS, 1,
         1, 0, gpu->stream, arguments, NULL);
}

void gpu_fill(const struct gpu *gpu, uint64_t address, size_t size, struct pattern pattern)
{
    launch_on_pattern(gpu, gpu->fill, address, size, pattern);
}

void gpu_check(const struct gpu *gpu, uint64_t address, size_t size, struct pattern pattern)
{
    launch_on_pattern(gpu, gpu->check, address, size, pattern);
}

struct tally gpu_take_tally(const struct gpu *gpu)
{
    struct tally tally = {0};
    CUDA(cuStreamSynchronize, gpu->stream);
    CUDA(cuMemcpyDtoH_v2, &tally, gpu->tally, sizeof(tally));
    CUDA(cuMemsetD8Async, gpu->tally, 0, sizeof(tally), gpu->stream);
    return tally;
}

struct stopwatch stopwatch_make(void)
{
    struct stopwatch stopwatch = {0};
    CUDA(cuEventCreate, &stopwatch.start, CUDA_BLOCKING_EVENT);
    CUDA(cuEventCreate, &stopwatch.stop, CUDA_BLOCKING_EVENT);
    return stopwatch;
}

void stopwatch_start(const struct gpu *gpu, struct stopwatch stopwatch)
{
    CUDA(cuEventRecord, stopwatch.start, gpu->stream);
}

void stopwatch_stop(const struct gpu *gpu, struct stopwatch stopwatch)
{
    CUDA(cuEventRecord, stopwatch.stop, gpu->stream);
}

double stopwatch_seconds(struct stopwatch stopwatch)
{
    float milliseconds = 0;
    CUDA(cuEventSynchronize, stopwatch.stop);
    CUDA(cuEventElapsedTime, &milliseconds, stopwatch.start, stopwatch.stop);
    return milliseconds / 1e3;
}

void tell_speed(enum burn_speed speed, double figure)
{
    AUTO_FREE char *key = xformat("speed/%s", burn_speed_name(speed));
    tell(key, "%.4g", figure);
}
