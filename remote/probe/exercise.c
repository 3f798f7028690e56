/* On one GPU: a context, a communicator of one rank, and an all-reduce whose result is checked. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../bench/gpu_libraries.h"
#include "common/probe.h"
#include "probe.h"

enum {
    ELEMENTS = 1 << 18,
    LOAD_ROUNDS = 100,
    LOAD_PAUSE_MICROSECONDS = 10000,
    ATTRIBUTE_DMA_BUF = 124, /* these two are newer than the oldest headers that will do */
    REDUCTION_AVERAGE = 4,
    FIRST_MINOR_WITH_AVERAGE = 10,
};

struct exercise {
    struct cuda_api cuda;
    struct nccl_api nccl;
    struct nccl_version version;
    CUdevice device;
    struct error error;
};

static float sent[ELEMENTS];
static float received[ELEMENTS];

static bool cuda_succeeds(struct exercise *exercise, CUresult result)
{
    if (result != CUDA_SUCCESS)
        tell("code", "%d", (int)result);
    return cuda_check(&exercise->cuda, result, "use the GPU", &exercise->error) == 0;
}

static bool nccl_succeeds(struct exercise *exercise, ncclResult_t result)
{
    return nccl_check(&exercise->nccl, result, "use the GPU", &exercise->error) == 0;
}

#define CUDA(name, member, ...)                                                                    \
    (calling(name), cuda_succeeds(exercise, exercise->cuda.member(__VA_ARGS__)))
#define NCCL(name, member, ...)                                                                    \
    (calling(name), nccl_succeeds(exercise, exercise->nccl.member(__VA_ARGS__)))

static bool start_cuda(struct exercise *exercise)
{
    calling("cuInit");
    if (cuda_load(&exercise->cuda, &exercise->error) == 0)
        return true;
    /* A failed cuInit repeats its answer. */
    if (exercise->cuda.initialize)
        tell("code", "%d", (int)exercise->cuda.initialize(0));
    return false;
}

static void ask_dmabuf(CUdevice device)
{
    CUresult (*get_attribute)(int *, int, CUdevice);
    int supported = 0;
    bind_function(dlopen("libcuda.so.1", RTLD_NOW), "cuDeviceGetAttribute", &get_attribute);
    calling("cuDeviceGetAttribute");
    /* A driver that does not know the attribute does not have it. */
    tell("dmabuf", "%d",
         get_attribute && get_attribute(&supported, ATTRIBUTE_DMA_BUF, device) == CUDA_SUCCESS &&
             supported);
}

static bool finish(struct exercise *exercise, CUstream stream)
{
    CUresult result;
    calling("cuStreamQuery, awaiting the GPU");
    while ((result = exercise->cuda.stream_query(stream)) == CUDA_ERROR_NOT_READY)
        usleep(1000);
    return cuda_succeeds(exercise, result);
}

/* An idle GPU slows its PCIe link, so that is read while it carries copies, for up to a second. */
static bool load_link(struct exercise *exercise, const char *address)
{
    struct nvml_gpu *gpu = gpu_open(address);
    CUstream stream;
    CUdeviceptr memory;
    if (!CUDA("cuStreamCreate", stream_create, &stream, CU_STREAM_NON_BLOCKING) ||
        !CUDA("cuMemAlloc", allocate, &memory, sizeof(sent)))
        return false;
    for (int round = 0; gpu && round < LOAD_ROUNDS; round++) {
        if (!CUDA("cuMemcpyHtoDAsync", copy_in, memory, sent, sizeof(sent), stream) ||
            !finish(exercise, stream))
            return false;
        if (!tell_link(gpu))
            break;
        usleep(LOAD_PAUSE_MICROSECONDS);
    }
    return true;
}

/* The sum over one rank is a mere copy. The average runs a kernel, and gives the same values. */
static bool all_reduce(struct exercise *exercise)
{
    bool has_average =
        exercise->version.major > 2 || exercise->version.minor >= FIRST_MINOR_WITH_AVERAGE;
    ncclRedOp_t reduction = has_average ? (ncclRedOp_t)REDUCTION_AVERAGE : ncclSum;
    ncclUniqueId id;
    ncclComm_t communicator;
    CUstream stream;
    CUdeviceptr input;
    CUdeviceptr output;
    /* NOLINTBEGIN(performance-no-int-to-ptr): CUDA's addresses are integers, and NCCL's are not */
    return CUDA("cuStreamCreate", stream_create, &stream, CU_STREAM_NON_BLOCKING) &&
           CUDA("cuMemAlloc", allocate, &input, sizeof(sent)) &&
           CUDA("cuMemAlloc", allocate, &output, sizeof(sent)) &&
           CUDA("cuMemcpyHtoDAsync", copy_in, input, sent, sizeof(sent), stream) &&
           CUDA("cuMemcpyHtoDAsync", copy_in, output, received, sizeof(sent), stream) &&
           NCCL("ncclGetUniqueId", unique_id, &id) &&
           NCCL("ncclCommInitRank", join, &communicator, 1, id, 0) &&
           NCCL("ncclAllReduce", all_reduce, (void *)input, (void *)output, ELEMENTS, ncclFloat,
                reduction, communicator, stream) &&
           finish(exercise, stream) &&
           CUDA("cuMemcpyDtoHAsync", copy_out, received, output, sizeof(sent), stream) &&
           finish(exercise, stream) && NCCL("ncclCommDestroy", leave, communicator);
    /* NOLINTEND(performance-no-int-to-ptr) */
}

static const char *exercise_nccl(struct exercise *exercise)
{
    /* It would send every probe to one root. */
    unsetenv("NCCL_COMM_ID");
    calling("dlopen of libnccl.so.2");
    if (nccl_load(&exercise->nccl, &exercise->version, &exercise->error) < 0)
        return PROBE_NO_LIBRARY;
    tell("nccl", "%d.%d.%d", exercise->version.major, exercise->version.minor,
         exercise->version.patch);
    for (size_t i = 0; i < ELEMENTS; i++)
        sent[i] = (float)(i + 1);
    if (!all_reduce(exercise))
        return PROBE_FAILED;
    size_t wrong = 0;
    for (size_t i = 0; i < ELEMENTS; i++)
        wrong += received[i] != sent[i];
    if (wrong)
        error_format(&exercise->error, "%zu of %d values", wrong, ELEMENTS);
    return wrong ? PROBE_WRONG : PROBE_DONE;
}

static const char *exercise_device(struct exercise *exercise, int ordinal, char *const *spared)
{
    int count = 0;
    char address[32] = "";
    CUcontext context;
    if (!start_cuda(exercise) || !CUDA("cuDeviceGetCount", device_count, &count))
        return PROBE_FAILED;
    tell("driver/cuda_gpus", "%d", count);
    if (ordinal >= count)
        return PROBE_NO_SUCH_GPU;
    if (!CUDA("cuDeviceGet", device_get, &exercise->device, ordinal) ||
        !CUDA("cuDeviceGetPCIBusId", device_bus_id, address, sizeof(address), exercise->device))
        return PROBE_FAILED;
    for (char *at = address; *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'F' ? *at - 'A' + 'a' : *at);
    tell("pci", "%s", address);
    ask_dmabuf(exercise->device);
    for (; *spared; spared++)
        if (strcmp(*spared, address) == 0)
            return PROBE_SPARED;
    if (!CUDA("cuDevicePrimaryCtxRetain", context_retain, &context, exercise->device) ||
        !CUDA("cuCtxSetCurrent", context_select, context) || !load_link(exercise, address))
        return PROBE_FAILED;
    return exercise_nccl(exercise);
}

void exercise_gpu(int ordinal, char *const *spared)
{
    static struct exercise exercise;
    const char *outcome = exercise_device(&exercise, ordinal, spared);
    /* The call's name says more than "cannot ACTION: ". */
    const char *cause = strstr(exercise.error.text, ": ");
    bool names_action = cause && strcmp(outcome, PROBE_FAILED) == 0 && exercise.cuda.initialize;
    if (*exercise.error.text)
        tell("detail", "%s", names_action ? cause + 2 : exercise.error.text);
    tell("outcome", "%s", outcome);
}
