/*
 * Stands in for NVML, libcuda and libnccl, to give nccl-probe faults that no GPU has on request.
 * Its GPUs are those of the host's made-up bus.
 *
 *   PRETEND_STUCK, PRETEND_CRASH   the function that never returns, or that crashes
 *   PRETEND_FAILS, PRETEND_CODE    the function that fails, and what it returns
 *   PRETEND_BUSY, PRETEND_WRONG    the GPU that has another job, or that corrupts its results
 */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"
#include "remote/probe/nvml_api.h"

/* These functions are found with dlsym, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define GPU_LINKS "/sys/bus/pci/devices/*/driver"

enum {
    ADDRESS_SIZE = sizeof("0000:00:00.0"),
    LINKS = 18,
};

struct nvml_gpu {
    int index;
    char address[ADDRESS_SIZE];
};

const char nccl_version[] = "NCCL version 2.21.5+cuda12.4";

static struct nvml_gpu gpus[16];
static int current;

static int setting(const char *name)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : -1;
}

static int is_named(const char *variable, const char *function)
{
    const char *name = getenv(variable);
    return name && strcmp(name, function) == 0;
}

static int result_of(const char *function)
{
    while (is_named("PRETEND_STUCK", function))
        pause();
    if (is_named("PRETEND_CRASH", function))
        raise(SIGSEGV);
    return is_named("PRETEND_FAILS", function) ? setting("PRETEND_CODE") : 0;
}

/* In a guest, other devices have drivers too. */
static int is_display(const char *link)
{
    char text[128];
    snprintf(text, sizeof(text), "%.*sclass", (int)(strlen(link) - strlen("driver")), link);
    FILE *file = fopen(text, "re");
    int is_one = file && fgets(text, sizeof(text), file) && strncmp(text, "0x03", 4) == 0;
    if (file)
        fclose(file);
    return is_one;
}

static int find_gpus(void)
{
    glob_t found = {0};
    int count = 0;
    glob(GPU_LINKS, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && count < (int)COUNT_OF(gpus); i++) {
        if (!is_display(found.gl_pathv[i]))
            continue;
        gpus[count].index = count;
        memcpy(gpus[count++].address, found.gl_pathv[i] + strcspn(GPU_LINKS, "*"),
               ADDRESS_SIZE - 1);
    }
    globfree(&found);
    return count;
}

#define PRETEND(function, effect, ...)                                                             \
    int function(__VA_ARGS__)                                                                      \
    {                                                                                              \
        effect;                                                                                    \
        return result_of(#function);                                                               \
    }
#define IDLE(function) PRETEND(function, , void)
#define GPU UNUSED struct nvml_gpu *gpu

PRETEND(nvmlInit_v2, find_gpus(), void)
PRETEND(nvmlSystemGetNVMLVersion, snprintf(text, size, "12.550.54.15"), char *text, unsigned size)
PRETEND(nvmlDeviceGetCount_v2, *count = find_gpus(), int *count)
PRETEND(nvmlDeviceGetHandleByIndex_v2, *gpu = &gpus[index], unsigned index, struct nvml_gpu **gpu)
PRETEND(nvmlDeviceGetPciInfo_v3,
        *pci = (struct nvml_pci){.bus = (unsigned)strtoul(gpu->address + 5, NULL, 16)}, GPU,
        struct nvml_pci *pci)
PRETEND(nvmlDeviceGetName, snprintf(text, size, "Pretend H100"), GPU, char *text, unsigned size)
PRETEND(nvmlDeviceGetCudaComputeCapability, (*major = 9, *minor = 0), GPU, int *major, int *minor)
PRETEND(nvmlDeviceGetMemoryInfo, (memory->total = memory->free = 80ULL << 30), GPU,
        struct nvml_memory *memory)
PRETEND(nvmlDeviceGetComputeRunningProcesses, *count = gpu->index == setting("PRETEND_BUSY"), GPU,
        unsigned *count)
PRETEND(nvmlDeviceGetNvLinkState, *is_active = link < LINKS, GPU, unsigned link,
        unsigned *is_active)
PRETEND(nvmlDeviceGetP2PStatus, *obstacle = 0, GPU, UNUSED void *other, UNUSED int kind,
        unsigned *obstacle)

int nvmlDeviceGetUUID(struct nvml_gpu *gpu, char *text, unsigned size)
{
    char host[64] = "";
    gethostname(host, sizeof(host) - 1);
    return snprintf(text, size, "GPU-%s-%d", host, gpu->index) < 0;
}

PRETEND(cuDriverGetVersion, *version = 12040, int *version)
PRETEND(cuInit, find_gpus(), void)
PRETEND(cuGetErrorString, *text = "a pretended error", UNUSED int code, const char **text)
PRETEND(cuDeviceGetCount, *count = find_gpus(), int *count)
PRETEND(cuDeviceGet, *device = current = index, int *device, int index)
PRETEND(cuDeviceGetPCIBusId, snprintf(text, (size_t)size, "%s", gpus[device].address), char *text,
        int size, int device)
PRETEND(cuMemAlloc_v2, *memory = malloc(size), void **memory, size_t size)
PRETEND(cuMemcpyHtoDAsync_v2, memcpy(to, from, size), void *to, const void *from, size_t size)
PRETEND(cuMemcpyDtoHAsync_v2, memcpy(to, from, size), void *to, const void *from, size_t size)
IDLE(cuCtxSetCurrent)
IDLE(cuDeviceGetName)
IDLE(cuDeviceGetUuid)
IDLE(cuDevicePrimaryCtxRelease_v2)
IDLE(cuDevicePrimaryCtxRetain)
IDLE(cuMemAllocHost_v2)
IDLE(cuMemcpyDtoDAsync_v2)
IDLE(cuMemFree_v2)
IDLE(cuMemFreeHost)
IDLE(cuMemGetInfo_v2)
IDLE(cuStreamCreate)
IDLE(cuStreamDestroy_v2)
IDLE(cuStreamQuery)

PRETEND(ncclGetVersion, *version = 22105, int *version)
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
