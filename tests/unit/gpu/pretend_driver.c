/* Stands in for libcuda and libnccl, with faults that no GPU has on request. See pretend_gpus.h. */
#include <stdio.h>
#include <string.h>

#include "pretend_gpus.h"

/* These functions are found with dlsym, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    ATTRIBUTE_DMA_BUF = 124
};

/* A test may write another version over this one, in its copy of the library. */
const char nccl_version[] = "NCCL version 2.21.5+cuda12.4";

static int current;

static int version_code(void)
{
    const char *volatile text = nccl_version + strlen("NCCL version ");
    char *rest;
    long major = strtol(text, &rest, 10);
    long minor = strtol(rest + 1, &rest, 10);
    return (int)(major * 10000 + minor * 100 + strtol(rest + 1, NULL, 10));
}

#define PRETEND(function, effect, ...)                                                             \
    int function(__VA_ARGS__)                                                                      \
    {                                                                                              \
        effect;                                                                                    \
        return result_of(#function);                                                               \
    }
#define IDLE(function) PRETEND(function, , void)

int cuInit(void)
{
    find_gpus();
    return gpu_number(gpus, "nvml/cuda_error", result_of(__func__));
}

PRETEND(cuDriverGetVersion, *version = 12040, int *version)
PRETEND(cuGetErrorString, *text = "a pretended error", UNUSED int code, const char **text)
PRETEND(cuDeviceGetCount, *count = find_gpus(), int *count)
PRETEND(cuDeviceGet, *device = current = index, int *device, int index)
PRETEND(cuDeviceGetPCIBusId, snprintf(text, (size_t)size, "%s", gpus[device].address), char *text,
        int size, int device)
PRETEND(cuDeviceGetAttribute,
        *value = attribute == ATTRIBUTE_DMA_BUF && gpu_number(&gpus[device], "nvml/dmabuf", 0),
        int *value, int attribute, int device)
PRETEND(cuDevicePrimaryCtxRetain, gpus[device].has_context = true, UNUSED void *context, int device)
PRETEND(cuMemAlloc_v2, *memory = malloc(size), void **memory, size_t size)
PRETEND(cuMemcpyHtoDAsync_v2, memcpy(to, from, size), void *to, const void *from, size_t size)
PRETEND(cuMemcpyDtoHAsync_v2, memcpy(to, from, size), void *to, const void *from, size_t size)
IDLE(cuCtxSetCurrent)
IDLE(cuDeviceGetName)
IDLE(cuDeviceGetUuid)
IDLE(cuDevicePrimaryCtxRelease_v2)
IDLE(cuMemAllocHost_v2)
IDLE(cuMemcpyDtoDAsync_v2)
IDLE(cuMemFree_v2)
IDLE(cuMemFreeHost)
IDLE(cuMemGetInfo_v2)
IDLE(cuStreamCreate)
IDLE(cuStreamDestroy_v2)
IDLE(cuStreamQuery)

PRETEND(ncclGetVersion, *version = version_code(), int *version)
PRETEND(ncclAllReduce,
        memcpy(to, from, (count - (current == setting("PRETEND_WRONG"))) * sizeof(float)),
        const float *from, float *to, size_t count)
IDLE(ncclAllGather)
IDLE(ncclBroadcast)
IDLE(ncclCommDestroy)
IDLE(ncclCommGetAsyncError)
IDLE(ncclGetUniqueId)
IDLE(ncclGroupEnd)
IDLE(ncclGroupStart)
IDLE(ncclRecv)
IDLE(ncclReduce)
IDLE(ncclReduceScatter)
IDLE(ncclSend)

/* NCCL refuses a graph with GPUs that are not in the job, and waits for a root that is named. */
int ncclCommInitRank(void)
{
    const char *graph = getenv("NCCL_GRAPH_FILE");
    int is_misled = (graph && strcmp(graph, "/dev/null") != 0) || getenv("NCCL_COMM_ID");
    return is_misled ? 2 : result_of(__func__);
}

const char *ncclGetErrorString(UNUSED int code)
{
    return "a pretended error";
}
