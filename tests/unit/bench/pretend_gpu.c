/*
 * Stands in for both libcuda.so.1 and libnccl.so.2, to test what one real GPU cannot show: several
 * GPUs, old versions and a network that fails. It can only all_reduce floats by sum.
 *
 *   PRETEND_GPUS         how many GPUs the process sees
 *   PRETEND_FIRST_GPU    which of the host's GPUs is the first of them
 *   PRETEND_VERSION      NCCL's version code
 *   PRETEND_BROKEN_RANK  no collective ends, and only this rank is told of an error
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

/* These functions are found with dlsym, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    GPU_LIMIT = 8,
    GPU_BYTES = 64 << 20,
    UUID_BYTES = 16,
    CUDA_NOT_READY = 600,
    NCCL_INVALID_USAGE = 5,
    NCCL_REMOTE_ERROR = 6,
    NCCL_IN_PROGRESS = 7,
};

struct unique_id {
    char bytes[128];
};

static struct gpu {
    int rank;
    const float *send;
    float *receive;
} gpus[GPU_LIMIT], *selected;

static size_t queued_count;

static int setting(const char *name, int fallback)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : fallback;
}

#define RETURNS(function, result)                                                                  \
    int function(void)                                                                             \
    {                                                                                              \
        return result;                                                                             \
    }

RETURNS(cuInit, 0)
RETURNS(cuGetErrorString, 1)
RETURNS(cuDevicePrimaryCtxRelease_v2, 0)
RETURNS(cuStreamCreate, 0)
RETURNS(cuStreamDestroy_v2, 0)
RETURNS(cuStreamQuery, setting("PRETEND_BROKEN_RANK", -1) < 0 ? 0 : CUDA_NOT_READY)
RETURNS(ncclGetUniqueId, 0)
RETURNS(ncclCommDestroy, 0)
RETURNS(ncclGroupStart, 0)
RETURNS(ncclAllGather, NCCL_INVALID_USAGE)
RETURNS(ncclReduceScatter, NCCL_INVALID_USAGE)
RETURNS(ncclBroadcast, NCCL_INVALID_USAGE)
RETURNS(ncclReduce, NCCL_INVALID_USAGE)
RETURNS(ncclSend, NCCL_INVALID_USAGE)
RETURNS(ncclRecv, NCCL_INVALID_USAGE)

int cuDeviceGetCount(int *count)
{
    *count = setting("PRETEND_GPUS", 1);
    return 0;
}

int cuDeviceGet(int *device, int index)
{
    *device = setting("PRETEND_FIRST_GPU", 0) + index;
    return *device >= GPU_LIMIT;
}

int cuDeviceGetName(char *name, int size, int device)
{
    return snprintf(name, (size_t)size, "Pretend %d", device) < 0;
}

int cuDeviceGetPCIBusId(char *bus_id, int size, int device)
{
    return snprintf(bus_id, (size_t)size, "0000:A%d:00.0", device) < 0;
}

int cuDeviceGetUuid(char *uuid, int device)
{
    memset(uuid, device + 1, UUID_BYTES);
    return 0;
}

int cuDevicePrimaryCtxRetain(struct gpu **context, int device)
{
    *context = &gpus[device];
    return 0;
}

int cuCtxSetCurrent(struct gpu *context)
{
    selected = context;
    return 0;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    *free_bytes = *total_bytes = GPU_BYTES;
    return 0;
}

int cuMemAlloc_v2(void **memory, size_t bytes)
{
    *memory = calloc(1, bytes);
    return !*memory;
}

int cuMemFree_v2(void *memory)
{
    free(memory);
    return 0;
}

int cuMemcpyHtoDAsync_v2(void *target, const void *source, size_t bytes, UNUSED void *stream)
{
    memcpy(target, source, bytes);
    return 0;
}

#define SAME_AS(function, original) __typeof__(original)(function) __attribute__((alias(#original)))
SAME_AS(cuMemAllocHost_v2, cuMemAlloc_v2);
SAME_AS(cuMemFreeHost, cuMemFree_v2);
SAME_AS(cuMemcpyDtoHAsync_v2, cuMemcpyHtoDAsync_v2);
SAME_AS(cuMemcpyDtoDAsync_v2, cuMemcpyHtoDAsync_v2);

int ncclGetVersion(int *version)
{
    *version = setting("PRETEND_VERSION", 22809);
    return 0;
}

const char *ncclGetErrorString(int result)
{
    return result == NCCL_REMOTE_ERROR ? "a network error" : "invalid usage";
}

int ncclCommInitRank(struct gpu **communicator, UNUSED int ranks, UNUSED struct unique_id id,
                     int rank)
{
    selected->rank = rank;
    *communicator = selected;
    return 0;
}

int ncclCommGetAsyncError(const struct gpu *communicator, int *state)
{
    *state = communicator->rank == setting("PRETEND_BROKEN_RANK", -1) ? NCCL_REMOTE_ERROR : 0;
    return 0;
}

int ncclAllReduce(const float *send, float *receive, size_t count, UNUSED int datatype,
                  UNUSED int reduction, struct gpu *communicator, UNUSED void *stream)
{
    communicator->send = send;
    communicator->receive = receive;
    queued_count = count;
    return 0;
}

int ncclGroupEnd(void)
{
    float *sums = calloc(queued_count + 1, sizeof(*sums));
    if (!sums)
        return NCCL_INVALID_USAGE;
    for (const struct gpu *gpu = gpus; gpu < gpus + GPU_LIMIT; gpu++)
        for (size_t i = 0; gpu->send && i < queued_count; i++)
            sums[i] += gpu->send[i];
    MPI_Allreduce(MPI_IN_PLACE, sums, (int)queued_count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    for (const struct gpu *gpu = gpus; gpu < gpus + GPU_LIMIT; gpu++)
        if (gpu->receive)
            memcpy(gpu->receive, sums, queued_count * sizeof(*sums));
    free(sums);
    queued_count = 0;
    return setting("NCCL_COMM_BLOCKING", 1) ? 0 : NCCL_IN_PROGRESS;
}
