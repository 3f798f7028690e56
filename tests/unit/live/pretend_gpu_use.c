/* Stands in for NVML on a host with one GPU. /tmp/gpu has "PID USE MEMORY_USE WATTS". */
#include <stdint.h>
#include <stdio.h>

#include "common/memory.h"

/* These functions are found with dlsym, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static unsigned figure(int place)
{
    char line[128] = "";
    FILE *file = fopen("/tmp/gpu", "re");
    if (file && !fgets(line, sizeof(line), file))
        *line = '\0';
    if (file)
        fclose(file);
    char *next = line;
    while (place-- > 0)
        strtoul(next, &next, 10);
    return (unsigned)strtoul(next, NULL, 10);
}

#define PRETEND(function, effect, ...)                                                             \
    int function(__VA_ARGS__)                                                                      \
    {                                                                                              \
        effect;                                                                                    \
        return 0;                                                                                  \
    }
#define GPU UNUSED struct gpu *gpu

struct gpu;

PRETEND(nvmlInit_v2, , void)
PRETEND(nvmlDeviceGetCount_v2, *count = 1, unsigned *count)
PRETEND(nvmlDeviceGetHandleByIndex_v2, *gpu = gpu, UNUSED unsigned index, void **gpu)
PRETEND(nvmlDeviceGetUtilizationRates, (use[0] = figure(1), use[1] = figure(2)), GPU, unsigned *use)
PRETEND(nvmlDeviceGetPowerUsage, *power = 1000 * figure(3), GPU, unsigned *power)
PRETEND(nvmlDeviceGetEnforcedPowerLimit, *limit = 700000, GPU, unsigned *limit)
PRETEND(nvmlDeviceGetComputeRunningProcesses, (*count = 1, list[0] = figure(0), list[1] = 1 << 30),
        GPU, unsigned *count, uint64_t *list)
