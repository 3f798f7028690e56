/*
 * Preloaded into nccl-burn, it plants the fault that PLANT names in a healthy GPU's work. It
 * changes no setting of the GPU.
 *
 *   repeat      flips the last bit of one input, for one repeat of one BF16 product
 *   reference   flips a bit of one input for all repeats, so that they agree
 *   memory      flips one bit between writing a pattern and checking it
 *   upload, download   flips one bit of a copy from or to the host
 *   slow        has the GPU do each product twice
 *   sm_75, sm_80       no fault: says that the GPU is one of these, to get their kernels
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "remote/burn/cuda_calls.h"

#define DECLARE(name, ...) int name(__VA_ARGS__);
CUDA_CALLS(DECLARE)

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum {
    A_WORD = 8 * 1234, /* an offset within every buffer */
    LAST_EXACT_DIGIT = 4,
};

static bool is_planted(const char *fault)
{
    const char *planted = getenv("PLANT");
    return planted && strcmp(planted, fault) == 0;
}

static void flip(uint64_t address, unsigned char bit, void *stream)
{
    unsigned char byte = 0;
    REAL(cuStreamSynchronize)(stream);
    REAL(cuMemcpyDtoH_v2)(&byte, address + A_WORD, 1);
    REAL(cuMemsetD8Async)(address + A_WORD, byte ^ bit, 1, stream);
}

static bool is_first(const char *fault)
{
    static bool is_done;
    return is_planted(fault) && !is_done && (is_done = true);
}

static void *check_kernel;
static void *fill_kernel;
static void *last_kernel; /* that of the tensor cores' main type */

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    int result = REAL(cuModuleGetFunction)(function, module, name);
    *(strcmp(name, "check") == 0  ? &check_kernel
      : strcmp(name, "fill") == 0 ? &fill_kernel
                                  : &last_kernel) = *function;
    return result;
}

int cuLaunchKernel(void *kernel, unsigned blocks, unsigned y, unsigned z, unsigned threads,
                   unsigned thread_y, unsigned thread_z, unsigned shared, void *stream,
                   void **arguments, void **extra)
{
    uint64_t input = *(uint64_t *)arguments[0];
    bool is_product = kernel != check_kernel && kernel != fill_kernel;
    unsigned turn = is_product ? *(unsigned *)arguments[5] : 0;
    bool is_for_a_moment = kernel == last_kernel && turn == 2 && is_first("repeat");
    if (is_for_a_moment || (kernel == check_kernel && is_first("memory")))
        flip(input, 1, stream);
    if (kernel == last_kernel && turn == 0 && is_first("reference"))
        flip(input, LAST_EXACT_DIGIT, stream);
    int result = 0;
    for (int count = is_product && is_planted("slow") ? 2 : 1; count && !result; count--)
        result = REAL(cuLaunchKernel)(kernel, blocks, y, z, threads, thread_y, thread_z, shared,
                                      stream, arguments, extra);
    if (is_for_a_moment)
        flip(input, 1, stream);
    return result;
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t size, void *stream)
{
    int result = REAL(cuMemcpyHtoDAsync_v2)(to, from, size, stream);
    if (is_first("upload"))
        flip(to, 1, stream);
    return result;
}

int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, void *stream)
{
    if (is_first("download"))
        flip(from, 1, stream);
    return REAL(cuMemcpyDtoHAsync_v2)(to, from, size, stream);
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    int result = REAL(cuDeviceGetAttribute)(value, attribute, device);
    if (attribute == CUDA_MAJOR || attribute == CUDA_MINOR) {
        if (is_planted("sm_75"))
            *value = attribute == CUDA_MAJOR ? 7 : 5;
        if (is_planted("sm_80"))
            *value = attribute == CUDA_MAJOR ? 8 : 0;
    }
    return result;
}
