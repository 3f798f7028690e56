/* As much of CUDA's driver interface as nccl-burn uses, so that it builds without the Toolkit. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NO_FUNCTION = 500,
    CUDA_NOT_READY = 600,

    CUDA_MULTIPROCESSORS = 16,
    CUDA_IS_INTEGRATED = 18,
    CUDA_MAJOR = 75,
    CUDA_MINOR = 76,

    CUDA_NON_BLOCKING_STREAM = 1,
    CUDA_BLOCKING_EVENT = 1,
    CUDA_MAX_SHARED_BYTES = 8,

    CUDA_MAP_OF_BF16 = 9,
    CUDA_MAP_SWIZZLE_128 = 3,
    CUDA_MAP_PROMOTE_256 = 3,
};

struct tensor_map {
    _Alignas(128) uint64_t opaque[16];
};

/* Handles are pointers, and a GPU's addresses are integers. */
#define CUDA_CALLS(X)                                                                              \
    X(cuInit, unsigned)                                                                            \
    X(cuGetErrorString, int, const char **)                                                        \
    X(cuDeviceGet, int *, int)                                                                     \
    X(cuDeviceGetAttribute, int *, int, int)                                                       \
    X(cuDeviceGetPCIBusId, char *, int, int)                                                       \
    X(cuDeviceCanAccessPeer, int *, int, int)                                                      \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    X(cuCtxSetCurrent, void *)                                                                     \
    X(cuCtxEnablePeerAccess, void *, unsigned)                                                     \
    X(cuCtxDisablePeerAccess, void *)                                                              \
    X(cuModuleLoadData, void **, const void *)                                                     \
    X(cuModuleGetFunction, void **, void *, const char *)                                          \
    X(cuFuncSetAttribute, void *, int, int)                                                        \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, void *, void **, void **)                                                          \
    X(cuTensorMapEncodeTiled, struct tensor_map *, int, unsigned, uint64_t, const uint64_t *,      \
      const uint64_t *, const uint32_t *, const uint32_t *, int, int, int, int)                    \
    X(cuStreamCreate, void **, unsigned)                                                           \
    X(cuStreamSynchronize, void *)                                                                 \
    X(cuEventCreate, void **, unsigned)                                                            \
    X(cuEventRecord, void *, void *)                                                               \
    X(cuEventQuery, void *)                                                                        \
    X(cuEventSynchronize, void *)                                                                  \
    X(cuEventElapsedTime, float *, void *, void *)                                                 \
    X(cuMemGetInfo_v2, size_t *, size_t *)                                                         \
    X(cuMemAlloc_v2, uint64_t *, size_t)                                                           \
    X(cuMemAllocHost_v2, void **, size_t)                                                          \
    X(cuMemsetD8Async, uint64_t, unsigned char, size_t, void *)                                    \
    X(cuMemcpyHtoDAsync_v2, uint64_t, const void *, size_t, void *)                                \
    X(cuMemcpyDtoHAsync_v2, void *, uint64_t, size_t, void *)                                      \
    X(cuMemcpyDtoH_v2, void *, uint64_t, size_t)                                                   \
    X(cuMemcpyDtoDAsync_v2, uint64_t, uint64_t, size_t, void *)
