/* Each GPU's state: its errors, its mode, and whether another job has it. */
#include <string.h>

#include "common/units.h"
#include "machine_rules.h"

enum {
    MIN_USABLE_MEMORY = 1 << 30
};

#define FIX_REPAIR FIX_RESET "; if it comes back, have the GPU replaced"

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
        host_report(host, if_gpu_is_taken(host, gpu), FINDING_GPU_ERRORS,
                    fix_as_root(facts, "have the GPU replaced"),
                    "%s could not remap a bad memory row", label.text);
    else if (uncorrected > 0)
        host_report_curable(host, if_gpu_is_taken(host, gpu), FINDING_GPU_ERRORS, CURE_AS_ROOT,
                            FIX_REPAIR,
                            "%s has had %.0f uncorrected ECC error%s since the driver was loaded",
                            label.text, uncorrected, uncorrected > 1 ? "s" : "");
    else if (fact_number(facts, "gpu/%d/repair_pending", gpu) == 1)
        host_report_curable(host, if_gpu_is_taken(host, gpu), FINDING_GPU_ERRORS, CURE_AS_ROOT,
                            FIX_RESET, "%s has bad memory, which stays in use until a reset",
                            label.text);
}

static void check_slowdown(const struct host_check *host, int gpu)
{
    double reasons = fact_number(host->facts, "gpu/%d/throttle", gpu);
    for (size_t i = 0; i < COUNT_OF(slowdowns) && reasons > 0 && reasons <= UINT32_MAX; i++) {
        if ((unsigned)reasons & slowdowns[i].bit) {
            host_report(
                host, SEVERITY_WARNING, FINDING_GPU_ERRORS,
                fix_by_hand(host->facts,
                            "see `nvidia-smi -q -d TEMPERATURE,POWER,PERFORMANCE`, and check the "
                            "cooling and the power supply"),
                "%s is throttled: %s", gpu_label(host->facts, gpu).text, slowdowns[i].cause);
            return;
        }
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
    bool is_busy = gpu_is_busy(facts, gpu);
    /* The system gives back the cache that it keeps in a Grace's GPU. */
    return (is_busy && is_exclusive(facts, gpu) &&
            !fact_text(facts, "env/CUDA_MPS_PIPE_DIRECTORY")) ||
           (!gpu_is_coherent(facts, gpu) &&
            fact_number(facts, "gpu/%d/memory_free", gpu) < MIN_USABLE_MEMORY);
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
    report_where(host, is_sliced, true, FINDING_GPU_MODE,
                 fix_as_root(host->facts, "sudo nvidia-smi -mig 0"),
                 "MIG is on, and NCCL needs whole GPUs");
    report_where(host, is_prohibited, true, FINDING_GPU_MODE,
                 fix_as_root(host->facts, "sudo nvidia-smi -c DEFAULT"),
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
            host_report_curable(host, if_nccl_runs(host), FINDING_GPU_ERRORS, CURE_AS_ROOT,
                                FIX_REPAIR, "%s has failed: NVML says \"%s\"",
                                gpu_label(host->facts, gpu).text, fault);
        check_memory(host, gpu);
        check_slowdown(host, gpu);
    }
    check_use(host);
}

bool check_gpus_are_free(const struct check *check, size_t index, const struct run *run, int needed)
{
    struct host_check host = host_check_at(check, index);
    AUTO_FREE char *visible =
        run ? rank_value(&host, run, "CUDA_VISIBLE_DEVICES")
            : xstrdup_optional(fact_text(host.facts, "env/CUDA_VISIBLE_DEVICES"));
    AUTO(string_list) busy = {0};
    for (int gpu = 0; gpu < gpu_count(host.facts); gpu++) {
        int place = gpu_place(host.facts, visible, gpu);
        if (place >= 0 && place < needed && gpu_is_busy(host.facts, gpu))
            string_list_addf(&busy, "%d", gpu);
    }
    AUTO_FREE char *list = string_list_join(&busy, ", ");
    if (busy.count)
        host_report(&host, SEVERITY_ERROR, FINDING_GPU_BUSY,
                    "see whose it is with `nvidia-smi`; wait for it, or choose others with "
                    "CUDA_VISIBLE_DEVICES or --exclude; --force measures beside it",
                    "GPU%s %s: in use by another job, which a measurement would disturb",
                    plural(busy.count), list);
    return !busy.count;
}
