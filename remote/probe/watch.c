/* How each GPU is used, again and again. None of these calls changes or enters a GPU. */
#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "common/probe.h"
#include "nvml_api.h"
#include "probe.h"

enum {
    ROUND_MICROSECONDS = 500000,
    MAX_PROCESSES = 64,
    NVLINK_KIB_SENT = 138,
};

struct nvml_process {
    unsigned pid;
    uint64_t memory;
};

#define WATCH_FUNCTIONS(X)                                                                         \
    X(nvmlInit_v2, void)                                                                           \
    X(nvmlDeviceGetCount_v2, unsigned *)                                                           \
    X(nvmlDeviceGetHandleByIndex_v2, unsigned, struct nvml_gpu **)                                 \
    X(nvmlDeviceGetUtilizationRates, struct nvml_gpu *, struct nvml_utilization *)                 \
    X(nvmlDeviceGetPowerUsage, struct nvml_gpu *, unsigned *)                                      \
    X(nvmlDeviceGetEnforcedPowerLimit, struct nvml_gpu *, unsigned *)                              \
    X(nvmlDeviceGetFieldValues, struct nvml_gpu *, int, struct nvml_field *)                       \
    X(nvmlDeviceGetComputeRunningProcesses, struct nvml_gpu *, unsigned *, struct nvml_process *)

#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
#define BIND(name, ...) bind_function(library, #name, &nvml.name);
#define CALL(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_NO_SUCH_FUNCTION)

static struct {
    WATCH_FUNCTIONS(DECLARE)
} nvml;

/* Ranks often leave a small context on each other's GPUs, so it goes by memory. */
static int64_t owner_of(struct nvml_gpu *gpu)
{
    struct nvml_process processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (CALL(nvmlDeviceGetComputeRunningProcesses, gpu, &count, processes) != NVML_OK || !count)
        return -1;
    double total = 0;
    const struct nvml_process *largest = processes;
    for (unsigned i = 0; i < count && i < MAX_PROCESSES; i++) {
        total += (double)processes[i].memory;
        largest = processes[i].memory > largest->memory ? &processes[i] : largest;
    }
    return count == 1 || (double)largest->memory > 0.75 * total ? (int64_t)largest->pid : -1;
}

static void tell_use(unsigned index)
{
    struct nvml_gpu *gpu = NULL;
    struct nvml_utilization use = {0};
    int code = CALL(nvmlDeviceGetHandleByIndex_v2, index, &gpu);
    if (code == NVML_OK)
        code = CALL(nvmlDeviceGetUtilizationRates, gpu, &use);
    if (code == NVML_GPU_LOST || code == NVML_NEEDS_RESET)
        tell(PROBE_GPU_LOST, "%u", index);
    if (code != NVML_OK)
        return;
    unsigned power = 0;
    unsigned limit = 0;
    struct nvml_field sent = {NVLINK_KIB_SENT, .scope = UINT_MAX};
    if (CALL(nvmlDeviceGetPowerUsage, gpu, &power) != NVML_OK ||
        CALL(nvmlDeviceGetEnforcedPowerLimit, gpu, &limit) != NVML_OK)
        limit = 0;
    if (CALL(nvmlDeviceGetFieldValues, gpu, 1, &sent) != NVML_OK || sent.status != NVML_OK)
        sent.value.widest = 0;
    tell(PROBE_GPU_USE, "%u %u %u %u %u %" PRIu64 " %" PRId64, index, use.gpu, use.memory,
         power / 1000, limit / 1000, sent.value.widest, owner_of(gpu));
}

void watch_gpus(void)
{
    unsigned count = 0;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    WATCH_FUNCTIONS(BIND)
    if (CALL(nvmlInit_v2, ) != NVML_OK || CALL(nvmlDeviceGetCount_v2, &count) != NVML_OK)
        return;
    for (;;) {
        for (unsigned i = 0; i < count && i < PROBE_MAX_GPUS; i++)
            tell_use(i);
        usleep(ROUND_MICROSECONDS);
    }
}
