/* Each GPU's state: its errors, its mode, and whether another job has it. */
#include <stdlib.h>

#include "common/units.h"
#include "rules.h"

#define FIX_REPAIR FIX_RESET "; if it comes back, have the GPU replaced"

enum {
    XID_MEMORY_SECONDS = 24 * 3600,
    MIN_USABLE_MEMORY = 1 << 30,
};

/* Those that point at the hardware. Most others are a program's own fault. */
static const struct {
    int code;
    const char *meaning;
} grave_xids[] = {
    {48, "a double-bit ECC error"},
    {62, "its microcontroller halted"},
    {64, "a memory row could not be remapped"},
    {74, "an NVLink error"},
    {79, "it fell off the bus"},
    {92, "many single-bit ECC errors"},
    {94, "a contained ECC error"},
    {95, "an uncontained ECC error"},
    {119, "its system processor timed out"},
    {120, "an error of its system processor"},
    {140, "an unrecovered ECC error"},
};

/* NVML's bits, the most telling first. A power cap at full load is normal. */
static const struct {
    unsigned bit;
    const char *cause;
} slowdowns[] = {
    {0x40, "it is too hot"},
    {0x80, "the power supply has applied the brake"},
    {0x08, "heat or power"},
    {0x20, "it is above its working temperature"},
};

static void check_memory(const struct host_check *host, int gpu)
{
    const struct facts *facts = host->facts;
    struct gpu_label label = gpu_label(facts, gpu);
    double uncorrected = fact_number(facts, "gpu/%d/ecc_uncorrected", gpu);
    if (fact_number(facts, "gpu/%d/repair_failed", gpu) == 1)
        host_report(host, if_gpu_is_taken(host, gpu), FINDING_GPU_ERRORS, "have the GPU replaced",
                    "%s could not remap a bad memory row", label.text);
    else if (uncorrected > 0)
        host_report(host, if_gpu_is_taken(host, gpu), FINDING_GPU_ERRORS, FIX_REPAIR,
                    "%s has had %.0f uncorrected ECC error%s since the driver was loaded",
                    label.text, uncorrected, uncorrected > 1 ? "s" : "");
    else if (fact_number(facts, "gpu/%d/repair_pending", gpu) == 1)
        host_report(host, if_gpu_is_taken(host, gpu), FINDING_GPU_ERRORS, FIX_RESET,
                    "%s has bad memory, which stays in use until a reset", label.text);
}

static void check_slowdown(const struct host_check *host, int gpu)
{
    double reasons = fact_number(host->facts, "gpu/%d/throttle", gpu);
    for (size_t i = 0; i < COUNT_OF(slowdowns) && reasons > 0 && reasons <= UINT32_MAX; i++) {
        if ((unsigned)reasons & slowdowns[i].bit) {
            host_report(host, SEVERITY_WARNING, FINDING_GPU_ERRORS,
                        "see `nvidia-smi -q -d TEMPERATURE,POWER,PERFORMANCE`, and have the "
                        "cooling and power looked at",
                        "%s is throttled: %s", gpu_label(host->facts, gpu).text,
                        slowdowns[i].cause);
            return;
        }
    }
}

/* By address, since a GPU that is lost has no number any more. */
static void check_xids(const struct host_check *host)
{
    AUTO(string_list) addresses = fact_names(host->facts, "xid");
    for (size_t i = 0; i < addresses.count; i++) {
        int gpu = gpu_at(host->facts, addresses.items[i]);
        if (gpu >= 0 && !gpu_is_visible(host->facts, gpu))
            continue;
        for (size_t x = 0; x < COUNT_OF(grave_xids); x++)
            if (fact_number(host->facts, "xid/%s/%d", addresses.items[i], grave_xids[x].code) <
                XID_MEMORY_SECONDS)
                host_report(host, SEVERITY_WARNING, FINDING_GPU_ERRORS, FIX_REPAIR,
                            "the GPU %s logged Xid %d within the last day: %s", addresses.items[i],
                            grave_xids[x].code, grave_xids[x].meaning);
    }
}

static bool is_sliced(const struct facts *facts, int gpu)
{
    return fact_number(facts, "gpu/%d/mig", gpu) == 1;
}

static bool is_prohibited(const struct facts *facts, int gpu)
{
    return fact_is(facts, "prohibited", "gpu/%d/compute_mode", gpu);
}

static bool is_exclusive(const struct facts *facts, int gpu)
{
    return fact_is(facts, "exclusive", "gpu/%d/compute_mode", gpu);
}

/* Under MPS the one process is the server, which takes more clients. */
static bool is_full(const struct facts *facts, int gpu)
{
    return (gpu_is_busy(facts, gpu) && is_exclusive(facts, gpu) &&
            !fact_text(facts, "env/CUDA_MPS_PIPE_DIRECTORY")) ||
           fact_number(facts, "gpu/%d/memory_free", gpu) < MIN_USABLE_MEMORY;
}

static bool is_shared(const struct facts *facts, int gpu)
{
    return gpu_is_busy(facts, gpu) && !is_full(facts, gpu);
}

/* One finding for the visible GPUs that pass the test: "GPUs 0, 1: MESSAGE". */
static void report_where(const struct host_check *host, bool (*test)(const struct facts *, int),
                         bool stops_ranks, enum finding_id id, const char *fix, const char *message)
{
    AUTO(string_list) numbers = {0};
    bool is_needed = false;
    for (int gpu = 0; gpu < gpu_count(host->facts); gpu++) {
        if (test(host->facts, gpu) && gpu_is_visible(host->facts, gpu)) {
            string_list_addf(&numbers, "%d", gpu);
            is_needed |= if_gpu_is_taken(host, gpu) == SEVERITY_ERROR;
        }
    }
    AUTO_FREE char *list = string_list_join(&numbers, ", ");
    if (numbers.count)
        host_report(host, error_if(is_needed && stops_ranks), id, fix, "GPU%s %s: %s",
                    plural(numbers.count), list, message);
}

static void check_use(const struct host_check *host)
{
    static const char fix_busy[] = "see whose it is with `nvidia-smi`; wait for it, or choose "
                                   "others with CUDA_VISIBLE_DEVICES";
    report_where(host, is_sliced, true, FINDING_GPU_MODE, "sudo nvidia-smi -mig 0",
                 "MIG is on, and NCCL needs whole GPUs");
    report_where(host, is_prohibited, true, FINDING_GPU_MODE, "sudo nvidia-smi -c DEFAULT",
                 "the compute mode is Prohibited, so no program can use it");
    report_where(host, is_full, true, FINDING_GPU_BUSY, fix_busy,
                 "in use by another job, which leaves no room for a rank");
    report_where(host, is_shared, false, FINDING_GPU_BUSY, fix_busy,
                 "in use by another job, so both would be slow");
}

void check_gpu_health(const struct host_check *host)
{
    for (int gpu = 0; gpu < gpu_count(host->facts); gpu++) {
        const char *fault = fact_text(host->facts, "gpu/%d/fault", gpu);
        if (!gpu_is_visible(host->facts, gpu))
            continue;
        if (fault)
            host_report(host, if_nccl_runs(host), FINDING_GPU_ERRORS, FIX_REPAIR,
                        "%s: NVML says \"%s\"", gpu_label(host->facts, gpu).text, fault);
        check_memory(host, gpu);
        check_slowdown(host, gpu);
    }
    check_xids(host);
    check_use(host);
}
