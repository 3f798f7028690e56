#include "gpu_libraries.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define OLDEST_NCCL_MINOR 8

struct symbol {
    const char *name;
    void *function_pointer; /* the address of one */
};

static bool bind_symbol(void *library, struct symbol symbol)
{
    void *address = dlsym(library, symbol.name);
    memcpy(symbol.function_pointer, &address, sizeof(address));
    return address != NULL;
}

/* Returns the name of the first symbol that is missing, or NULL. */
static const char *bind_symbols(void *library, const struct symbol *symbols, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!bind_symbol(library, symbols[i]))
            return symbols[i].name;
    return NULL;
}

int cuda_load(struct cuda_api *cuda, struct error *error)
{
    const struct symbol symbols[] = {
        {"cuInit", &cuda->initialize},
        {"cuGetErrorString", &cuda->error_text},
        {"cuDeviceGetCount", &cuda->device_count},
        {"cuDeviceGet", &cuda->device_get},
        {"cuDeviceGetName", &cuda->device_name},
        {"cuDeviceGetPCIBusId", &cuda->device_bus_id},
        {"cuDeviceGetUuid", &cuda->device_uuid},
        {"cuDevicePrimaryCtxRetain", &cuda->context_retain},
        {"cuDevicePrimaryCtxRelease_v2", &cuda->context_release},
        {"cuCtxSetCurrent", &cuda->context_select},
        {"cuMemGetInfo_v2", &cuda->memory_info},
        {"cuMemAlloc_v2", &cuda->allocate},
        {"cuMemFree_v2", &cuda->release},
        {"cuMemAllocHost_v2", &cuda->allocate_pinned},
        {"cuMemFreeHost", &cuda->release_pinned},
        {"cuMemcpyHtoDAsync_v2", &cuda->copy_in},
        {"cuMemcpyDtoHAsync_v2", &cuda->copy_out},
        {"cuMemcpyDtoDAsync_v2", &cuda->copy_within},
        {"cuStreamCreate", &cuda->stream_create},
        {"cuStreamQuery", &cuda->stream_query},
        {"cuStreamDestroy_v2", &cuda->stream_destroy},
    };
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return error_set(error, "cannot load the NVIDIA driver's library (%s); install the driver",
                         dlerror());
    const char *missing = bind_symbols(library, symbols, COUNT_OF(symbols));
    if (missing)
        return error_set(error, "libcuda.so.1 lacks %s; a driver for CUDA 11 or later is needed",
                         missing);
    return cuda_check(cuda, cuda->initialize(0), "start CUDA", error);
}

static struct nccl_version decode_version(int code)
{
    int major_unit = code < 10000 ? 1000 : 10000; /* it grew a digit after 2.8 */
    return (struct nccl_version){code / major_unit, code % major_unit / 100, code % 100};
}

int nccl_load(struct nccl_api *nccl, struct nccl_version *version, struct error *error)
{
    const struct symbol symbols[] = {
        {"ncclGetVersion", &nccl->get_version},
        {"ncclGetErrorString", &nccl->error_text},
        {"ncclGetUniqueId", &nccl->unique_id},
        {"ncclCommInitRank", &nccl->join},
        {"ncclCommDestroy", &nccl->leave},
        {"ncclCommGetAsyncError", &nccl->async_error},
        {"ncclGroupStart", &nccl->group_start},
        {"ncclGroupEnd", &nccl->group_end},
        {"ncclAllReduce", &nccl->all_reduce},
        {"ncclAllGather", &nccl->all_gather},
        {"ncclReduceScatter", &nccl->reduce_scatter},
        {"ncclBroadcast", &nccl->broadcast},
        {"ncclReduce", &nccl->reduce},
        {"ncclSend", &nccl->send},
        {"ncclRecv", &nccl->receive},
    };
    /* With 0, also from nccl.conf, calls return before they are done. It changes no transfer. */
    setenv("NCCL_COMM_BLOCKING", "1", 1);
    /* Global, as if linked: NCCL's plug-ins may look its symbols up. */
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        return error_set(error, "cannot load NCCL (%s); add its folder to LD_LIBRARY_PATH",
                         dlerror());
    const char *missing = bind_symbols(library, symbols, COUNT_OF(symbols));
    if (missing)
        return error_set(error, "libnccl.so.2 lacks %s; NCCL 2.%d or later is needed", missing,
                         OLDEST_NCCL_MINOR);
    bind_symbol(library, (struct symbol){"ncclGetLastError", &nccl->last_error});

    int code = 0;
    if (nccl_check(nccl, nccl->get_version(&code), "read NCCL's version", error) < 0)
        return -1;
    *version = decode_version(code);
    if (version->major == 2 && version->minor < OLDEST_NCCL_MINOR)
        return error_set(error, "NCCL 2.%d.%d is too old; 2.%d or later is needed", version->minor,
                         version->patch, OLDEST_NCCL_MINOR);
    return 0;
}

int cuda_check(const struct cuda_api *cuda, CUresult result, const char *action,
               struct error *error)
{
    if (result == CUDA_SUCCESS)
        return 0;
    const char *text = NULL;
    if (cuda->error_text(result, &text) != CUDA_SUCCESS || !text)
        text = "unknown error";
    return error_set(error, "cannot %s: %s (CUDA error %d)", action, text, (int)result);
}

int nccl_check(const struct nccl_api *nccl, ncclResult_t result, const char *action,
               struct error *error)
{
    if (result == ncclSuccess)
        return 0;
    const char *detail = nccl->last_error ? nccl->last_error(NULL) : "";
    detail += strspn(detail, "\n");
    int length = (int)strcspn(detail, "\n");
    return error_set(error, "cannot %s: NCCL reports %s%s%.*s", action, nccl->error_text(result),
                     length ? ": " : "", length, detail);
}
