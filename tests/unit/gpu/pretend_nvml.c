/* Stands in for NVML, in the types and constants of NVIDIA's header. See pretend_gpus.h. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "pretend_gpus.h"
#include "remote/probe/nvml_api.h"

/* Old drivers have only the functions that new headers frown on. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* What the probe declares for itself must be NVIDIA's. */
#define IS_DECLARED(name, ...) _Static_assert(sizeof(&(name)), #name);
#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours " is not " #theirs)
#define SAME_PLACE(ours, our_field, theirs, their_field)                                           \
    SAME(offsetof(struct ours, our_field), offsetof(theirs, their_field))

NVML_FUNCTIONS(IS_DECLARED)
SAME(NVML_OK, NVML_SUCCESS);
SAME(NVML_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(NVML_NEEDS_MORE_ROOM, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NVML_NO_SUCH_FUNCTION, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NVML_GPU_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NVML_NEEDS_RESET, NVML_ERROR_RESET_REQUIRED);
SAME(NVML_UNCORRECTED, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
SAME(NVML_SINCE_DRIVER_LOAD, NVML_VOLATILE_ECC);
SAME(NVML_PEER_READ, NVML_P2P_CAPS_INDEX_READ);
SAME(NVML_PEER_NVLINK, NVML_P2P_CAPS_INDEX_NVLINK);
SAME(NVML_FABRIC_COMPLETED, NVML_GPU_FABRIC_STATE_COMPLETED);
SAME(NVML_FIELD_RECOVERY, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
SAME(NVML_LINK_LIMIT >= NVML_NVLINK_MAX_LINKS, true);
SAME(sizeof(struct nvml_pci), sizeof(nvmlPciInfo_t));
SAME(sizeof(struct nvml_memory), sizeof(nvmlMemory_t));
SAME(sizeof(struct nvml_fabric), sizeof(nvmlGpuFabricInfo_t));
SAME(sizeof(struct nvml_utilization), sizeof(nvmlUtilization_t));
SAME(sizeof(struct nvml_field), sizeof(nvmlFieldValue_t));
SAME(sizeof(unsigned), sizeof(nvmlC2cModeInfo_v1_t));
SAME_PLACE(nvml_fabric, status, nvmlGpuFabricInfo_t, status);
SAME_PLACE(nvml_field, status, nvmlFieldValue_t, nvmlReturn);

/* `is_supported` is an expression that also fills in the answer. */
#define PRETEND(function, is_supported, ...)                                                       \
    nvmlReturn_t function(__VA_ARGS__)                                                             \
    {                                                                                              \
        return (is_supported) ? (nvmlReturn_t)result_of(#function) : NVML_ERROR_NOT_SUPPORTED;     \
    }
#define GPU UNUSED nvmlDevice_t gpu
#define TEXT char *text, unsigned size

static unsigned property(nvmlDevice_t gpu, const char *name, int otherwise)
{
    char file[64];
    snprintf(file, sizeof(file), "nvml/%s", name);
    return (unsigned)gpu_number(gpu, file, otherwise);
}

static bool find_by_address(const char *address, nvmlDevice_t *gpu)
{
    for (*gpu = gpus; *gpu < gpus + find_gpus(); ++*gpu)
        if (strcmp((*gpu)->address, address) == 0)
            return true;
    return false;
}

static bool fill_pci(nvmlDevice_t gpu, nvmlPciInfo_t *pci)
{
    *pci =
        (nvmlPciInfo_t){.domain = (unsigned)strtoul(gpu->address, NULL, 16),
                        .bus = (unsigned)strtoul(gpu->address + strlen("0000:"), NULL, 16),
                        .device = (unsigned)strtoul(gpu->address + strlen("0000:00:"), NULL, 16)};
    return true;
}

static bool fill_uuid(nvmlDevice_t gpu, TEXT)
{
    char host[64] = "";
    gethostname(host, sizeof(host) - 1);
    return snprintf(text, size, "GPU-%s-%d", host, gpu->index);
}

static bool fill_memory(nvmlDevice_t gpu, nvmlMemory_t *memory)
{
    memory->total = (unsigned long long)property(gpu, "gigabytes", 80) << 30;
    memory->used = memory->total / 100 * property(gpu, "percent_used", 0);
    memory->free = memory->total - memory->used;
    return memory->total;
}

static bool fill_fabric(nvmlDevice_t gpu, nvmlGpuFabricInfo_t *fabric)
{
    const char *state = gpu_text(gpu, "nvml/fabric", "");
    *fabric = (nvmlGpuFabricInfo_t){.state = !*state ? NVML_GPU_FABRIC_STATE_NOT_SUPPORTED
                                             : strcmp(state, "completed") == 0
                                                 ? NVML_GPU_FABRIC_STATE_COMPLETED
                                                 : NVML_GPU_FABRIC_STATE_IN_PROGRESS};
    fabric->cliqueId = property(gpu, "clique", 0);
    memset(fabric->clusterUuid, (int)property(gpu, "cluster", 0), sizeof(fabric->clusterUuid));
    return true;
}

/* A driver before 565 does not know the field. */
static bool fill_field(nvmlDevice_t gpu, nvmlFieldValue_t *field)
{
    int action = gpu_number(gpu, "nvml/recovery", -1);
    field->nvmlReturn = field->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION && action >= 0
                            ? NVML_SUCCESS
                            : NVML_ERROR_INVALID_ARGUMENT;
    field->value.uiVal = (unsigned)action;
    return true;
}

/* GPUs with links reach those on their own bridge or board. */
static bool fill_peer(nvmlDevice_t gpu, nvmlDevice_t other, nvmlGpuP2PCapsIndex_t kind,
                      nvmlGpuP2PStatus_t *status)
{
    bool reaches = kind == NVML_P2P_CAPS_INDEX_NVLINK
                       ? property(gpu, "nvlinks", 18) && property(other, "nvlinks", 18) &&
                             property(gpu, "bridge", 0) == property(other, "bridge", 0)
                       : property(gpu, "p2p", 1);
    *status = reaches ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
    return true;
}

static unsigned generation_in(nvmlDevice_t gpu, const char *file)
{
    static const int speeds[] = {2, 5, 8, 16, 32, 64};
    for (unsigned i = 0; i < COUNT_OF(speeds); i++)
        if (gpu_number(gpu, file, 0) == speeds[i])
            return i + 1;
    return 0;
}

/* The bus shows an idle GPU's link. */
static bool is_loaded(nvmlDevice_t gpu)
{
    return gpu->has_context || property(gpu, "utilization", 0);
}

static unsigned generation_of(nvmlDevice_t gpu)
{
    return is_loaded(gpu)
               ? property(gpu, "loaded_generation", (int)generation_in(gpu, "max_link_speed"))
               : generation_in(gpu, "current_link_speed");
}

static unsigned width_of(nvmlDevice_t gpu)
{
    int idle = gpu_number(gpu, "current_link_width", 0);
    return is_loaded(gpu) ? property(gpu, "loaded_width", idle) : (unsigned)idle;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header is NVIDIA's */

/* Asked with no room for the list, it says how much it needs. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t gpu, unsigned *count,
                                                  UNUSED nvmlProcessInfo_v1_t *list)
{
    *count = gpu->index == setting("PRETEND_BUSY") || property(gpu, "utilization", 0);
    return *count ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

/* clang-format off */
PRETEND(nvmlInit_v2, true, void)
PRETEND(nvmlSystemGetNVMLVersion, snprintf(text, size, "12.550.54.15"), TEXT)
PRETEND(nvmlDeviceGetCount_v2, (*count = (unsigned)find_gpus(), true), unsigned *count)
PRETEND(nvmlDeviceGetHandleByIndex_v2, (*gpu = &gpus[index]), unsigned index, nvmlDevice_t *gpu)
PRETEND(nvmlDeviceGetHandleByPciBusId_v2, find_by_address(address, gpu), const char *address,
        nvmlDevice_t *gpu)
PRETEND(nvmlDeviceGetPciInfo_v3, fill_pci(gpu, pci), GPU, nvmlPciInfo_t *pci)
PRETEND(nvmlDeviceGetName, snprintf(text, size, "%s", gpu_text(gpu, "nvml/name", "Pretend H100")),
        GPU, TEXT)
PRETEND(nvmlDeviceGetUUID, fill_uuid(gpu, text, size), GPU, TEXT)
PRETEND(nvmlDeviceGetSerial, snprintf(text, size, "165000000000%d", gpu->index), GPU, TEXT)
PRETEND(nvmlDeviceGetCudaComputeCapability,
        (*minor = (int)property(gpu, "sm", 90) % 10, *major = (int)property(gpu, "sm", 90) / 10),
        GPU, int *major, int *minor)
PRETEND(nvmlDeviceGetMemoryInfo, fill_memory(gpu, memory), GPU, nvmlMemory_t *memory)
PRETEND(nvmlDeviceGetUtilizationRates,
        (*rates = (nvmlUtilization_t){.gpu = property(gpu, "utilization", 0)}, true), GPU,
        nvmlUtilization_t *rates)
PRETEND(nvmlDeviceGetFieldValues, count == 1 && fill_field(gpu, fields), GPU, int count,
        nvmlFieldValue_t *fields)
PRETEND(nvmlDeviceGetCurrPcieLinkGeneration, (*number = generation_of(gpu)), GPU, unsigned *number)
PRETEND(nvmlDeviceGetMaxPcieLinkGeneration, (*number = generation_in(gpu, "max_link_speed")), GPU,
        unsigned *number)
PRETEND(nvmlDeviceGetCurrPcieLinkWidth, (*lanes = width_of(gpu)), GPU, unsigned *lanes)
PRETEND(nvmlDeviceGetMaxPcieLinkWidth, (*lanes = (unsigned)gpu_number(gpu, "max_link_width", 0)),
        GPU, unsigned *lanes)
PRETEND(nvmlDeviceGetNvLinkState,
        (*state = link < property(gpu, "nvlinks", 18) ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED,
         link < NVML_NVLINK_MAX_LINKS),
        GPU, unsigned link, nvmlEnableState_t *state)
PRETEND(nvmlDeviceGetP2PStatus, fill_peer(gpu, other, kind, status), GPU, nvmlDevice_t other,
        nvmlGpuP2PCapsIndex_t kind, nvmlGpuP2PStatus_t *status)
PRETEND(nvmlDeviceGetC2cModeInfoV, (mode->isC2cEnabled = property(gpu, "c2c", 0)), GPU,
        nvmlC2cModeInfo_v1_t *mode)
PRETEND(nvmlDeviceGetGpuFabricInfo, fill_fabric(gpu, fabric), GPU, nvmlGpuFabricInfo_t *fabric)
/* clang-format on */
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
