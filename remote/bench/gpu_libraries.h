/* The CUDA driver and NCCL, loaded at run time so that the program starts without them. */
#pragma once

#include <cuda.h>
#include <nccl.h>

#include "common/error.h"

/*
 * Each symbol is spelled with the version that a CUDA 11.0 driver exports. cuda.h maps the plain
 * names to the newest versions, which an older driver lacks, so the types are spelled out too.
 */
struct cuda_api {
    CUresult (*initialize)(unsigned flags);
    CUresult (*error_text)(CUresult result, const char **text);
    CUresult (*device_count)(int *count);
    CUresult (*device_get)(CUdevice *device, int index);
    CUresult (*device_name)(char *name, int size, CUdevice device);
    CUresult (*device_bus_id)(char *bus_id, int size, CUdevice device);
    CUresult (*device_uuid)(CUuuid *uuid, CUdevice device);
    CUresult (*context_retain)(CUcontext *context, CUdevice device);
    CUresult (*context_release)(CUdevice device);
    CUresult (*context_select)(CUcontext context);
    CUresult (*memory_info)(size_t *free_bytes, size_t *total_bytes);
    CUresult (*allocate)(CUdeviceptr *memory, size_t bytes);
    CUresult (*release)(CUdeviceptr memory);
    CUresult (*allocate_pinned)(void **memory, size_t bytes);
    CUresult (*release_pinned)(void *memory);
    CUresult (*copy_in)(CUdeviceptr target, const void *source, size_t bytes, CUstream stream);
    CUresult (*copy_out)(void *target, CUdeviceptr source, size_t bytes, CUstream stream);
    CUresult (*copy_within)(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream);
    CUresult (*stream_create)(CUstream *stream, unsigned flags);
    CUresult (*stream_query)(CUstream stream);
    CUresult (*stream_destroy)(CUstream stream);
};

/* All in NCCL 2.8, except `last_error`, which is NULL before 2.13. */
struct nccl_api {
    __typeof__(ncclGetVersion) *get_version;
    __typeof__(ncclGetErrorString) *error_text;
    __typeof__(ncclGetUniqueId) *unique_id;
    __typeof__(ncclCommInitRank) *join;
    __typeof__(ncclCommDestroy) *leave;
    __typeof__(ncclCommGetAsyncError) *async_error;
    __typeof__(ncclGroupStart) *group_start;
    __typeof__(ncclGroupEnd) *group_end;
    __typeof__(ncclAllReduce) *all_reduce;
    __typeof__(ncclAllGather) *all_gather;
    __typeof__(ncclReduceScatter) *reduce_scatter;
    __typeof__(ncclBroadcast) *broadcast;
    __typeof__(ncclReduce) *reduce;
    __typeof__(ncclSend) *send;
    __typeof__(ncclRecv) *receive;
    const char *(*last_error)(ncclComm_t communicator);
};

struct nccl_version {
    int major;
    int minor;
    int patch;
};

/* Also initializes the driver. Neither library is ever unloaded: both leave threads running. */
int cuda_load(struct cuda_api *cuda, struct error *error);
int nccl_load(struct nccl_api *nccl, struct nccl_version *version, struct error *error);

/* These turn a library's result into the project's, as "cannot `action`: cause". */
int cuda_check(const struct cuda_api *cuda, CUresult result, const char *action,
               struct error *error);
int nccl_check(const struct nccl_api *nccl, ncclResult_t result, const char *action,
               struct error *error);
