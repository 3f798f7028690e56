/*
 * Preloaded into nccl-burn, it stands in for tiny GPUs, whose kernels run on the processor and
 * whose clock counts the work. A UUID ends in the GPU's index. These concern the one of
 * PRETEND_GPU:
 *
 *   PRETEND_FAULT=busy       another job has it          hot     heat throttles and slows it
 *                 hang       a product never ends        ecc     it gains errors, and an Xid
 *                 skewed     one result's last bit is always wrong, and only peers can tell
 *                 link       what is copied to it from another GPU is wrong
 *                 spark      its memory is the host's
 *                 grace      no fault: the system's cache of files takes half of its memory
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"
#include "remote/burn/cuda_calls.h"
#include "remote/burn/nvml_calls.h"
#include "remote/burn/pattern.h"
#include "remote/burn/values.h"

/* They are found with dlsym, and take only the arguments that they need. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define PRETEND(function, effect, ...)                                                             \
    int function(__VA_ARGS__)                                                                      \
    {                                                                                              \
        effect;                                                                                    \
        return 0;                                                                                  \
    }
#define IDLE(function) PRETEND(function, , void)
#define GPU UNUSED const struct gpu *gpu

struct gpu;

enum {
    FREE_BYTES = 450000, /* for matrices of one tile */
    VALUES = TILE * TILE,
    MAX_GPUS = 16,
};

static int indexes[MAX_GPUS]; /* by ordinal */
static int current;
static int receiver = -1;
static double milliseconds;

static bool is_faulty(int index, const char *fault)
{
    const char *gpu = getenv("PRETEND_GPU");
    const char *chosen = getenv("PRETEND_FAULT");
    return chosen && strcmp(chosen, fault) == 0 && index == (gpu ? *gpu - '0' : 0);
}

static bool has(const char *fault)
{
    return is_faulty(current, fault);
}

/* NVML */

static unsigned samples;

IDLE(nvmlInit_v2)
IDLE(nvmlDeviceRegisterEvents)
PRETEND(nvmlDeviceGetHandleByUUID, current = uuid[strlen(uuid) - 1] - '0', const char *uuid)
PRETEND(nvmlDeviceGetSerial, snprintf(text, size, "165000%d", current), GPU, char *text,
        unsigned size)
PRETEND(nvmlDeviceGetMemoryInfo,
        (memory->total = FREE_BYTES, memory->free = FREE_BYTES / (has("grace") ? 2U : 1U)), GPU,
        struct nvml_bytes *memory)
PRETEND(nvmlDeviceGetC2cModeInfoV, *is_coherent = has("grace"), GPU, unsigned *is_coherent)
PRETEND(nvmlDeviceGetComputeRunningProcesses, *count = has("busy"), GPU, unsigned *count)
PRETEND(nvmlDeviceGetEnforcedPowerLimit, *limit = 700000, GPU, unsigned *limit)
PRETEND(nvmlDeviceGetPowerManagementDefaultLimit, *limit = 700000, GPU, unsigned *limit)
PRETEND(nvmlDeviceGetPowerUsage, *power = has("hot") ? 450000 : 695000, GPU, unsigned *power)
PRETEND(nvmlDeviceGetClockInfo, (samples++, *clock = has("hot") ? 900 : 1500), GPU, UNUSED int kind,
        unsigned *clock)
PRETEND(nvmlDeviceGetTemperature, *celsius = has("hot") ? 91 : 65, GPU, UNUSED int kind,
        unsigned *celsius)
PRETEND(nvmlDeviceGetCurrentClocksThrottleReasons, *reasons = has("hot") ? 0x20 : 0x4, GPU,
        uint64_t *reasons)
PRETEND(nvmlDeviceGetNvLinkState, *is_up = link < 18, GPU, unsigned link, unsigned *is_up)
PRETEND(nvmlDeviceGetFieldValues, field->wide = has("ecc") && samples && field->id == 4, GPU,
        UNUSED int count, struct nvml_field *field)
PRETEND(nvmlEventSetCreate, *set = &samples, void **set)

int nvmlEventSetWait_v2(UNUSED void *set, struct nvml_event *event, unsigned timeout)
{
    usleep(timeout * 1000);
    event->xid = 48;
    return has("ecc") ? 0 : NVML_TIMEOUT;
}

/* CUDA */

int cuInit(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    for (size_t count = 0; visible && *visible && count < MAX_GPUS; count++) {
        visible += strcspn(visible, ",");
        indexes[count] = visible[-1] - '0';
        visible += *visible == ',';
    }
    return 0;
}

static int attribute_of(int attribute)
{
    return attribute == CUDA_MAJOR ? 9 : attribute == CUDA_IS_INTEGRATED && has("spark");
}

static int copy(void *to, const void *from, size_t size, double gigabytes_a_second)
{
    memcpy(to, from, size);
    milliseconds += (double)size / gigabytes_a_second / 1e6;
    return 0;
}

static void copy_on_gpus(char *to, const void *from, size_t size)
{
    copy(to, from, size, receiver < 0 ? 1500 : 390);
    *to = (char)(*to ^ is_faulty(receiver, "link"));
}

IDLE(cuEventQuery)
IDLE(cuStreamCreate)
IDLE(cuStreamSynchronize)
IDLE(cuDeviceGetPCIBusId)
PRETEND(cuDeviceGet, *device = ordinal, int *device, int ordinal)
PRETEND(cuDeviceGetAttribute, *value = attribute_of(attribute), int *value, int attribute)
PRETEND(cuDeviceCanAccessPeer, *can = 1, int *can)
PRETEND(cuDevicePrimaryCtxRetain, *context = &indexes[device], int **context, int device)
PRETEND(cuCtxSetCurrent, current = *context, const int *context)
PRETEND(cuCtxEnablePeerAccess, receiver = *context, const int *context)
PRETEND(cuCtxDisablePeerAccess, receiver = -1, void)
PRETEND(cuModuleLoadData, *module = text, const char **module, const char *text)
PRETEND(cuModuleGetFunction, *kernel = strcmp(name, "product") == 0 ? module : name,
        const char **kernel, const char *module, const char *name)
PRETEND(cuEventCreate, *event = calloc(1, sizeof(double)), double **event)
PRETEND(cuEventRecord, *event = milliseconds, double *event)
PRETEND(cuEventSynchronize, usleep(3000), void)
PRETEND(cuEventElapsedTime, *elapsed = (float)(*stop - *start), float *elapsed, const double *start,
        const double *stop)
PRETEND(cuMemGetInfo_v2, *free = *total = FREE_BYTES, size_t *free, size_t *total)
PRETEND(cuMemAlloc_v2, *memory = malloc(size), void **memory, size_t size)
PRETEND(cuMemAllocHost_v2, *memory = malloc(size), void **memory, size_t size)
PRETEND(cuMemsetD8Async, memset(to, byte, size), void *to, unsigned char byte, size_t size)
PRETEND(cuMemcpyHtoDAsync_v2, copy(to, from, size, 50), void *to, const void *from, size_t size)
PRETEND(cuMemcpyDtoHAsync_v2, copy(to, from, size, 52), void *to, const void *from, size_t size)
PRETEND(cuMemcpyDtoH_v2, memcpy(to, from, size), void *to, const void *from, size_t size)
PRETEND(cuMemcpyDtoDAsync_v2, copy_on_gpus(to, from, size), void *to, const void *from, size_t size)

#define ARGUMENT(type, place) (*(type *)arguments[place])

static void run_pattern(bool checks, size_t blocks, void **arguments)
{
    uint64_t *words = ARGUMENT(uint64_t *, 0);
    struct pattern pattern = {ARGUMENT(uint64_t, 1), ARGUMENT(uint64_t, 2), ARGUMENT(uint64_t, 3)};
    struct tally *tally = ARGUMENT(struct tally *, 4);
    for (size_t i = 0; i < blocks * PATTERN_BLOCK_BYTES / sizeof(*words); i++) {
        uint64_t word = pattern_word(&pattern, i);
        if (!checks)
            words[i] = word;
        else if (words[i] != word)
            *tally = (struct tally){tally->wrong + 1, (uintptr_t)&words[i], words[i] ^ word};
    }
}

/* By the formats' definitions, and not by values.c, which is under test. */
static double value_at(enum value_type type, const void *values, size_t i)
{
    if (type == TYPE_FP64 || type == TYPE_FP32)
        return type == TYPE_FP64 ? ((const double *)values)[i] : ((const float *)values)[i];
    int bits = ((const uint16_t *)values)[i];
    int digits = type == TYPE_FP16 ? 10 : 7;
    int bias = type == TYPE_FP16 ? 15 : 127;
    int exponent = (bits & 0x7fff) >> digits;
    int mantissa = (bits & ((1 << digits) - 1)) | (exponent ? 1 << digits : 0);
    return ldexp(bits >> 15 ? -mantissa : mantissa, exponent + !exponent - bias - digits);
}

static void multiply(enum value_type type, const void *a, const void *b, void *c)
{
    static double left[VALUES];
    static double right[VALUES];
    for (size_t i = 0; i < VALUES; i++) {
        left[i] = value_at(type, a, i);
        right[i % TILE * TILE + i / TILE] = value_at(type, b, i);
    }
    for (size_t row = 0; row < TILE; row++) {
        double sums[TILE] = {0};
        for (size_t k = 0; k < TILE; k++)
            for (size_t column = 0; column < TILE; column++)
                sums[column] += left[row * TILE + k] * right[k * TILE + column];
        for (size_t column = 0; column < TILE && type != TYPE_FP64; column++)
            ((float *)c)[row * TILE + column] = (float)sums[column];
        if (type == TYPE_FP64)
            memcpy((double *)c + row * TILE, sums, sizeof(sums));
    }
    /* Not where it is exact, and so has no such bit. */
    if (has("skewed") && type == TYPE_FP32 && *(const uint8_t *)a)
        *(uint8_t *)c ^= 1;
}

static void run_product(const char *text, void **arguments)
{
    static const double teraflops[TYPE_COUNT] = {20, 37, 260, 660};
    static uint32_t inputs[VALUES];
    static uint32_t results[2 * VALUES];
    static const char *last_text;
    static enum value_type type;
    if (text != last_text)
        type = strstr(text, ".f64")    ? TYPE_FP64
               : strstr(text, ".bf16") ? TYPE_BF16
               : strstr(text, ".f16")  ? TYPE_FP16
                                       : TYPE_FP32;
    last_text = text;
    const void *a = ARGUMENT(void *, 0);
    uint32_t *stored = ARGUMENT(uint32_t *, 2);
    size_t words = type == TYPE_FP64 ? 2 * VALUES : VALUES;
    while (has("hang") && type == TYPE_BF16)
        pause();
    if (memcmp(inputs, a, sizeof(inputs)) != 0)
        multiply(type, a, ARGUMENT(void *, 1), results);
    memcpy(inputs, a, sizeof(inputs));
    if (ARGUMENT(unsigned, 5) == 0)
        memcpy(stored, results, words * sizeof(*stored));
    if (memcmp(stored, results, words * sizeof(*stored)) != 0)
        for (size_t i = 0; i < words; i++)
            ARGUMENT(struct tally *, 3)->wrong += stored[i] != results[i];
    milliseconds += 2.0 * VALUES * TILE / teraflops[type] / 1e9 / (has("hot") ? 0.6 : 1);
}

int cuLaunchKernel(const char *kernel, unsigned blocks, UNUSED unsigned y, UNUSED unsigned z,
                   UNUSED unsigned threads, UNUSED unsigned thread_y, UNUSED unsigned thread_z,
                   UNUSED unsigned shared, UNUSED void *stream, void **arguments)
{
    if (strcmp(kernel, "fill") == 0 || strcmp(kernel, "check") == 0)
        run_pattern(*kernel == 'c', blocks, arguments);
    else
        run_product(kernel, arguments);
    return 0;
}
