/* As much of NVML's binary interface as nccl-burn uses. */
#pragma once

#include <stdint.h>

enum {
    NVML_TIMEOUT = 10,
    NVML_NO_FUNCTION = 13,
    NVML_LOST = 15,
    NVML_MORE_ROOM = 7,
    NVML_SM_CLOCK = 1,
    NVML_CORE_SENSOR = 0,
    NVML_XID_EVENTS = 0x8,
    NVML_UNSIGNED_INT = 1,
};

struct nvml_field {
    unsigned id, scope;
    int64_t time, latency;
    int type, result;
    union {
        unsigned narrow;
        uint64_t wide;
    };
};

struct nvml_event {
    void *gpu;
    uint64_t type, xid;
    unsigned instances[2];
};

struct nvml_bytes {
    uint64_t total, free, used;
};

struct nvml_sram {
    unsigned version;
    uint64_t counts[11];
    unsigned is_over_limit;
};

#define NVML_SRAM_VERSION (sizeof(struct nvml_sram) | 1U << 24)

#define NVML_CALLS(X)                                                                              \
    X(nvmlInit_v2, void)                                                                           \
    X(nvmlDeviceGetHandleByUUID, const char *, void **)                                            \
    X(nvmlDeviceGetSerial, void *, char *, unsigned)                                               \
    X(nvmlDeviceGetMemoryInfo, void *, struct nvml_bytes *)                                        \
    X(nvmlDeviceGetC2cModeInfoV, void *, unsigned *)                                               \
    X(nvmlDeviceGetComputeRunningProcesses, void *, unsigned *, void *)                            \
    X(nvmlDeviceGetEnforcedPowerLimit, void *, unsigned *)                                         \
    X(nvmlDeviceGetPowerManagementDefaultLimit, void *, unsigned *)                                \
    X(nvmlDeviceGetPowerUsage, void *, unsigned *)                                                 \
    X(nvmlDeviceGetClockInfo, void *, int, unsigned *)                                             \
    X(nvmlDeviceGetTemperature, void *, int, unsigned *)                                           \
    X(nvmlDeviceGetCurrentClocksThrottleReasons, void *, uint64_t *)                               \
    X(nvmlDeviceGetNvLinkState, void *, unsigned, unsigned *)                                      \
    X(nvmlDeviceGetFieldValues, void *, int, struct nvml_field *)                                  \
    X(nvmlDeviceGetSramEccErrorStatus, void *, struct nvml_sram *)                                 \
    X(nvmlEventSetCreate, void **)                                                                 \
    X(nvmlDeviceRegisterEvents, void *, uint64_t, void *)                                          \
    X(nvmlEventSetWait_v2, void *, struct nvml_event *, unsigned)
