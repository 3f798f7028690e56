/* What NVML says of each GPU. What a GPU or a driver does not support is left out. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/probe.h"
#include "nvml_api.h"
#include "probe.h"

#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
#define BIND(name, ...) bind_function(library, #name, &nvml.name);
#define CALL(name, ...) (calling(#name), nvml.name ? nvml.name(__VA_ARGS__) : NVML_NO_SUCH_FUNCTION)

static struct {
    NVML_FUNCTIONS(DECLARE)
    const char *(*error_text)(int code);
} nvml;

static const char *text_of(int code)
{
    return nvml.error_text ? nvml.error_text(code) : "an unknown error";
}

static bool succeeds(int code)
{
    if (code != NVML_OK) {
        tell("code", "%d", code);
        tell("detail", "%s", text_of(code));
        tell("outcome", PROBE_FAILED);
    }
    return code == NVML_OK;
}

/* From libcuda itself: a compatibility package makes it newer than the kernel's module. */
static void ask_cuda_version(void)
{
    int (*get_version)(int *);
    int version = 0;
    calling("dlopen of libcuda.so.1");
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    tell("driver/has_libcuda", "%d", library != NULL);
    bind_function(library, "cuDriverGetVersion", &get_version);
    calling("cuDriverGetVersion");
    if (get_version && get_version(&version) == 0 && version)
        tell("driver/cuda", "%d.%d", version / 1000, version % 1000 / 10);
}

/* GB/s one way. NVLink 1 is Pascal's and 5 is Blackwell's; workstation Ampere has half links. */
static double rate_of_one_link(int architecture)
{
    if (architecture < 70)
        return 20;
    if (architecture == 86)
        return 14;
    return architecture < 100 ? 25 : 50;
}

static void ask_links(unsigned index, struct nvml_gpu *gpu, int architecture)
{
    unsigned active = 0;
    for (unsigned link = 0; link < NVML_LINK_LIMIT; link++) {
        unsigned is_active = 0;
        active += CALL(nvmlDeviceGetNvLinkState, gpu, link, &is_active) == NVML_OK && is_active;
    }
    tell_of_gpu(index, "nvlinks", "%u", active);
    if (active && architecture)
        tell_of_gpu(index, "nvlink_rate", "%g", active * rate_of_one_link(architecture));
}

static void ask_pcie(unsigned index, struct nvml_gpu *gpu)
{
    unsigned value = 0;
    if (CALL(nvmlDeviceGetCurrPcieLinkWidth, gpu, &value) == NVML_OK && value)
        tell_of_gpu(index, "width", "%u", value);
    if (CALL(nvmlDeviceGetMaxPcieLinkWidth, gpu, &value) == NVML_OK && value)
        tell_of_gpu(index, "max_width", "%u", value);
    if (CALL(nvmlDeviceGetCurrPcieLinkGeneration, gpu, &value) == NVML_OK && value)
        tell_of_gpu(index, "generation", "%u", value);
    if (CALL(nvmlDeviceGetMaxPcieLinkGeneration, gpu, &value) == NVML_OK && value)
        tell_of_gpu(index, "max_generation", "%u", value);
    if (CALL(nvmlDeviceGetC2cModeInfoV, gpu, &value) == NVML_OK && value)
        tell_of_gpu(index, "c2c", "1");
}

/* "CLUSTER.CLIQUE". A cluster of zeros is a fabric that ends at the host. */
static void tell_clique(unsigned index, const struct nvml_fabric *fabric)
{
    char cluster[2 * sizeof(fabric->cluster) + 1];
    bool is_named = false;
    for (size_t i = 0; i < sizeof(fabric->cluster); i++) {
        snprintf(cluster + 2 * i, sizeof(cluster) - 2 * i, "%02x", fabric->cluster[i]);
        is_named |= fabric->cluster[i] != 0;
    }
    if (is_named)
        tell_of_gpu(index, "clique", "%s.%u", cluster, fabric->clique);
}

static void ask_fabric(unsigned index, struct nvml_gpu *gpu)
{
    struct nvml_fabric fabric = {0};
    if (CALL(nvmlDeviceGetGpuFabricInfo, gpu, &fabric) != NVML_OK || !fabric.state)
        return;
    if (fabric.state != NVML_FABRIC_COMPLETED) {
        tell_of_gpu(index, "fabric", "%s", fabric.state == 1 ? "not started" : "in progress");
        return;
    }
    tell_of_gpu(index, "fabric", "%s", fabric.status ? text_of(fabric.status) : "ready");
    tell_clique(index, &fabric);
}

static void ask_use(unsigned index, struct nvml_gpu *gpu)
{
    struct nvml_memory memory;
    unsigned value = 0;
    unsigned pending = 0;
    int code = CALL(nvmlDeviceGetMemoryInfo, gpu, &memory);
    if (code == NVML_OK) {
        tell_of_gpu(index, "memory", "%" PRIu64, memory.total);
        tell_of_gpu(index, "memory_free", "%" PRIu64, memory.free);
    } else if (code == NVML_GPU_LOST || code == NVML_NEEDS_RESET) {
        tell_of_gpu(index, "fault", "%s", text_of(code));
    }
    /* Given no room for the list, it tells the length. */
    code = CALL(nvmlDeviceGetComputeRunningProcesses, gpu, &value, NULL);
    if (code == NVML_OK || code == NVML_NEEDS_MORE_ROOM)
        tell_of_gpu(index, "processes", "%u", value);
    struct nvml_utilization utilization;
    if (CALL(nvmlDeviceGetUtilizationRates, gpu, &utilization) == NVML_OK)
        tell_of_gpu(index, "utilization", "%u", utilization.gpu);
    if (CALL(nvmlDeviceGetMigMode, gpu, &value, &pending) == NVML_OK)
        tell_of_gpu(index, "mig", "%u", value);
    static const char *const modes[] = {"default", "exclusive", "prohibited", "exclusive"};
    if (CALL(nvmlDeviceGetComputeMode, gpu, &value) == NVML_OK && value < COUNT_OF(modes))
        tell_of_gpu(index, "compute_mode", "%s", modes[value]);
}

static void ask_health(unsigned index, struct nvml_gpu *gpu)
{
    uint64_t value = 0;
    unsigned rows[2];
    unsigned pending = 0;
    unsigned failed = 0;
    if (CALL(nvmlDeviceGetTotalEccErrors, gpu, NVML_UNCORRECTED, NVML_SINCE_DRIVER_LOAD, &value) ==
        NVML_OK)
        tell_of_gpu(index, "ecc_uncorrected", "%" PRIu64, value);
    /* Ampere replaced the retiring of pages with the remapping of rows. */
    if (CALL(nvmlDeviceGetRemappedRows, gpu, &rows[0], &rows[1], &pending, &failed) == NVML_OK ||
        CALL(nvmlDeviceGetRetiredPagesPendingStatus, gpu, &pending) == NVML_OK) {
        tell_of_gpu(index, "repair_pending", "%d", pending != 0);
        tell_of_gpu(index, "repair_failed", "%d", failed != 0);
    }
    if (CALL(nvmlDeviceGetCurrentClocksThrottleReasons, gpu, &value) == NVML_OK)
        tell_of_gpu(index, "throttle", "%" PRIu64, value);
    /* What Xid 154 logs. The others ask for traffic to end, and then perhaps for a reset. */
    static const char *const actions[] = {"none", "reset", "reboot"};
    struct nvml_field field = {.id = NVML_FIELD_RECOVERY};
    if (CALL(nvmlDeviceGetFieldValues, gpu, 1, &field) == NVML_OK && field.status == NVML_OK)
        tell_of_gpu(index, "recovery", "%s",
                    field.value.number < COUNT_OF(actions) ? actions[field.value.number] : "reset");
}

static void ask_gpu(unsigned index, struct nvml_gpu *gpu)
{
    char text[128];
    struct nvml_pci pci;
    int major = 0;
    int minor = 0;
    if (CALL(nvmlDeviceGetPciInfo_v3, gpu, &pci) == NVML_OK) {
        snprintf(text, sizeof(text), "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
        tell("pci", "%s", text);
        tell_of_gpu(index, "pci", "%s", text);
    }
    if (CALL(nvmlDeviceGetName, gpu, text, sizeof(text)) == NVML_OK)
        tell_of_gpu(index, "name", "%s", text);
    if (CALL(nvmlDeviceGetUUID, gpu, text, sizeof(text)) == NVML_OK)
        tell_of_gpu(index, "uuid", "%s", text);
    if (CALL(nvmlDeviceGetSerial, gpu, text, sizeof(text)) == NVML_OK)
        tell_of_gpu(index, "serial", "%s", text);
    if (CALL(nvmlDeviceGetVbiosVersion, gpu, text, sizeof(text)) == NVML_OK)
        tell_of_gpu(index, "vbios", "%s", text);
    if (CALL(nvmlDeviceGetCudaComputeCapability, gpu, &major, &minor) == NVML_OK)
        tell_of_gpu(index, "architecture", "sm_%d%d", major, minor);
    ask_use(index, gpu);
    ask_health(index, gpu);
    ask_links(index, gpu, major * 10 + minor);
    ask_pcie(index, gpu);
    ask_fabric(index, gpu);
    tell("pci", "%s", "");
}

static void ask_peer(unsigned index, struct nvml_gpu *gpu, unsigned peer, struct nvml_gpu *other)
{
    char key[24];
    unsigned obstacle = 0;
    snprintf(key, sizeof(key), "peer/%u", peer);
    if (CALL(nvmlDeviceGetP2PStatus, gpu, other, NVML_PEER_NVLINK, &obstacle) == NVML_OK &&
        !obstacle)
        tell_of_gpu(index, key, "nvlink");
    else if (CALL(nvmlDeviceGetP2PStatus, gpu, other, NVML_PEER_READ, &obstacle) == NVML_OK)
        tell_of_gpu(index, key, "%s", obstacle ? "none" : "p2p");
}

static void ask_gpus(unsigned count)
{
    struct nvml_gpu *gpus[PROBE_MAX_GPUS] = {0};
    unsigned found = 0;
    for (unsigned i = 0; i < count && found < PROBE_MAX_GPUS; i++) {
        struct nvml_gpu *gpu = NULL;
        int code = CALL(nvmlDeviceGetHandleByIndex_v2, i, &gpu);
        /* A cgroup denies it, and CUDA will not number it either. */
        if (code == NVML_NO_PERMISSION)
            continue;
        if (code == NVML_OK) {
            gpus[found] = gpu;
            ask_gpu(found, gpu);
        } else {
            tell_of_gpu(found, "fault", "%s", text_of(code));
        }
        found++;
    }
    tell("driver/gpus", "%u", found);
    for (unsigned i = 0; i < found; i++)
        for (unsigned peer = 0; peer < found; peer++)
            if (peer != i && gpus[i] && gpus[peer])
                ask_peer(i, gpus[i], peer, gpus[peer]);
}

static bool load_nvml(void)
{
    calling("dlopen of libnvidia-ml.so.1");
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return false;
    NVML_FUNCTIONS(BIND)
    bind_function(library, "nvmlErrorString", &nvml.error_text);
    return true;
}

struct nvml_gpu *gpu_open(const char *address)
{
    struct nvml_gpu *gpu = NULL;
    bool is_found = load_nvml() && CALL(nvmlInit_v2, ) == NVML_OK &&
                    CALL(nvmlDeviceGetHandleByPciBusId_v2, address, &gpu) == NVML_OK;
    return is_found ? gpu : NULL;
}

bool tell_link(struct nvml_gpu *gpu)
{
    unsigned now = 0;
    unsigned most = 0;
    bool could_do_more = false;
    if (CALL(nvmlDeviceGetCurrPcieLinkGeneration, gpu, &now) == NVML_OK && now) {
        tell("generation", "%u", now);
        could_do_more =
            CALL(nvmlDeviceGetMaxPcieLinkGeneration, gpu, &most) == NVML_OK && now < most;
    }
    if (CALL(nvmlDeviceGetCurrPcieLinkWidth, gpu, &now) == NVML_OK && now) {
        tell("width", "%u", now);
        could_do_more |= CALL(nvmlDeviceGetMaxPcieLinkWidth, gpu, &most) == NVML_OK && now < most;
    }
    return could_do_more;
}

void ask_driver(void)
{
    char version[96];
    unsigned count = 0;
    ask_cuda_version();
    if (!load_nvml()) {
        tell("detail", "%s", dlerror());
        tell("outcome", PROBE_NO_LIBRARY);
        return;
    }
    if (CALL(nvmlSystemGetNVMLVersion, version, sizeof(version)) == NVML_OK)
        tell("driver/nvml", "%s", version);
    if (!succeeds(CALL(nvmlInit_v2, )))
        return;
    if (CALL(nvmlSystemGetDriverVersion, version, sizeof(version)) == NVML_OK)
        tell("driver/version", "%s", version);
    if (!succeeds(CALL(nvmlDeviceGetCount_v2, &count)))
        return;
    ask_gpus(count);
    tell("outcome", PROBE_DONE);
}
