/* As much of NVML's binary interface as the probe uses, so that it builds without the Toolkit. */
#pragma once

#include <stdint.h>

enum {
    NVML_OK = 0,
    NVML_NO_PERMISSION = 4,
    NVML_NEEDS_MORE_ROOM = 7,
    NVML_NO_SUCH_FUNCTION = 13,
    NVML_GPU_LOST = 15,
    NVML_NEEDS_RESET = 16,
};

enum {
    NVML_UNCORRECTED = 1,
    NVML_SINCE_DRIVER_LOAD = 0,
    NVML_PEER_READ = 0,
    NVML_PEER_NVLINK = 2,
    NVML_LINK_LIMIT = 36,
    NVML_FABRIC_COMPLETED = 3,
    NVML_FIELD_RECOVERY = 230,
};

struct nvml_gpu;

struct nvml_pci {
    char short_address[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char address[32];
};

struct nvml_memory {
    uint64_t total, free, used;
};

struct nvml_fabric {
    unsigned char cluster[16];
    int status;
    unsigned clique;
    unsigned char state;
};

struct nvml_utilization {
    unsigned gpu, memory;
};

struct nvml_field {
    unsigned id, scope;
    int64_t time, latency;
    int type, status;
    union {
        unsigned number;
        uint64_t widest;
    } value;
};

/* A driver for CUDA 11.0 has all but the last two. */
#define NVML_FUNCTIONS(X)                                                                          \
    X(nvmlInit_v2, void)                                                                           \
    X(nvmlSystemGetNVMLVersion, char *, unsigned)                                                  \
    X(nvmlSystemGetDriverVersion, char *, unsigned)                                                \
    X(nvmlDeviceGetCount_v2, unsigned *)                                                           \
    X(nvmlDeviceGetHandleByIndex_v2, unsigned, struct nvml_gpu **)                                 \
    X(nvmlDeviceGetHandleByPciBusId_v2, const char *, struct nvml_gpu **)                          \
    X(nvmlDeviceGetPciInfo_v3, struct nvml_gpu *, struct nvml_pci *)                               \
    X(nvmlDeviceGetName, struct nvml_gpu *, char *, unsigned)                                      \
    X(nvmlDeviceGetUUID, struct nvml_gpu *, char *, unsigned)                                      \
    X(nvmlDeviceGetSerial, struct nvml_gpu *, char *, unsigned)                                    \
    X(nvmlDeviceGetVbiosVersion, struct nvml_gpu *, char *, unsigned)                              \
    X(nvmlDeviceGetCudaComputeCapability, struct nvml_gpu *, int *, int *)                         \
    X(nvmlDeviceGetMemoryInfo, struct nvml_gpu *, struct nvml_memory *)                            \
    X(nvmlDeviceGetMigMode, struct nvml_gpu *, unsigned *, unsigned *)                             \
    X(nvmlDeviceGetComputeMode, struct nvml_gpu *, unsigned *)                                     \
    X(nvmlDeviceGetComputeRunningProcesses, struct nvml_gpu *, unsigned *, void *)                 \
    X(nvmlDeviceGetTotalEccErrors, struct nvml_gpu *, int, int, uint64_t *)                        \
    X(nvmlDeviceGetRemappedRows, struct nvml_gpu *, unsigned *, unsigned *, unsigned *,            \
      unsigned *)                                                                                  \
    X(nvmlDeviceGetRetiredPagesPendingStatus, struct nvml_gpu *, unsigned *)                       \
    X(nvmlDeviceGetCurrentClocksThrottleReasons, struct nvml_gpu *, uint64_t *)                    \
    X(nvmlDeviceGetCurrPcieLinkWidth, struct nvml_gpu *, unsigned *)                               \
    X(nvmlDeviceGetMaxPcieLinkWidth, struct nvml_gpu *, unsigned *)                                \
    X(nvmlDeviceGetCurrPcieLinkGeneration, struct nvml_gpu *, unsigned *)                          \
    X(nvmlDeviceGetMaxPcieLinkGeneration, struct nvml_gpu *, unsigned *)                           \
    X(nvmlDeviceGetUtilizationRates, struct nvml_gpu *, struct nvml_utilization *)                 \
    X(nvmlDeviceGetFieldValues, struct nvml_gpu *, int, struct nvml_field *)                       \
    X(nvmlDeviceGetNvLinkState, struct nvml_gpu *, unsigned, unsigned *)                           \
    X(nvmlDeviceGetP2PStatus, struct nvml_gpu *, struct nvml_gpu *, int, unsigned *)               \
    X(nvmlDeviceGetC2cModeInfoV, struct nvml_gpu *, unsigned *)                                    \
    X(nvmlDeviceGetGpuFabricInfo, struct nvml_gpu *, struct nvml_fabric *)
