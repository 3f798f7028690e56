/* Whether the driver lets CUDA start, and what came of the all-reduce on each GPU. */
#include <string.h>

#include "common/probe.h"
#include "common/text.h"
#include "hardware/machine.h"
#include "machine_rules.h"
#include "model/software.h"

#define FIX_RELOAD "reboot, which loads the module of the driver that is installed"
#define FIX_IF_SLOW "if the host is only slow, set " PROBE_TIMEOUT_VARIABLE " in [env]"
#define FIX_NCCL "name in [nccl] home an NCCL "

enum {
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_VERSION_MISMATCH = 18,
    OLDEST_CUDA = 11,
};

#define FIX_INSTALL "install NVIDIA's driver, and see that `nvidia-smi` lists the GPUs"
/* A probe that hung, crashed or could not start. Returns whether `topic` is one. */
static bool check_lost_probe(const struct host_check *host, const char *topic,
                             enum severity severity)
{
    const struct facts *facts = host->facts;
    const char *outcome = fact_text_or(facts, "", "%s/outcome", topic);
    const char *detail = fact_text_or(facts, "no cause given", "%s/detail", topic);
    const char *address = fact_text_or(facts, "", "%s/pci", topic);
    AUTO_FREE char *where = xformat("%s%s%s", fact_text_or(facts, "its start", "%s/call", topic),
                                    *address ? " on the GPU " : "", address);
    bool is_lost = true;
    if (strcmp(outcome, PROBE_STUCK) == 0)
        host_report_curable(host, severity, FINDING_GPU_UNRESPONSIVE, CURE_AS_USER,
                            machine_is_container(facts)
                                ? "tell the host's provider; " FIX_IF_SLOW
                                : "look for Xid in `sudo dmesg`, and reboot; " FIX_IF_SLOW,
                            "%s did not return within %s", where, detail);
    else if (strcmp(outcome, PROBE_CRASHED) == 0)
        host_report_curable(host, severity, FINDING_GPU_UNRESPONSIVE, CURE_AS_ROOT,
                            "look for Xid in `sudo dmesg`; reboot, or install the driver again",
                            "%s crashed: %s", where, detail);
    else if (strcmp(outcome, PROBE_UNABLE) == 0)
        host_report(host, SEVERITY_UNKNOWN, FINDING_GPU_UNTESTED,
                    "look at the GPUs with `nvidia-smi`", "nccl-probe cannot test the GPUs: %s",
                    detail);
    else
        is_lost = false;
    return is_lost;
}

/* The kernel's driver for the first GPU: "" for none, and NULL if it is NVIDIA's or unknown. */
static const char *foreign_driver(const struct facts *facts)
{
    const char *driver = fact_text(facts, "pci/%s/driver", fact_text_or(facts, "", "gpu/0/pci"));
    return driver && strcmp(driver, "nvidia") != 0 ? driver : NULL;
}

static bool module_is_absent(const struct facts *facts)
{
    return fact_number(facts, "probe/ask/code") == NVML_DRIVER_NOT_LOADED ||
           (!fact_text(facts, "driver/version") && foreign_driver(facts));
}

static void report_absent_module(const struct host_check *host)
{
    const char *bound = foreign_driver(host->facts);
    bool is_taken = bound && *bound;
    host_report(host, if_nccl_runs(host), FINDING_DRIVER_TOO_OLD,
                fix_as_root(host->facts, "sudo modprobe nvidia # if that fails, " FIX_INSTALL),
                "NVIDIA's kernel module is not loaded, though the host has an NVIDIA GPU%s%s",
                is_taken ? ": the GPU is bound to " : "", is_taken ? bound : "");
}

static void report_mismatch(const struct host_check *host)
{
    const char *library = fact_text_or(host->facts, "", "driver/nvml");
    /* NVML's version is CUDA's major one, then the driver's. */
    library += strcspn(library, ".");
    host_report(host, if_nccl_runs(host), FINDING_DRIVER_MISMATCH,
                machine_is_container(host->facts)
                    ? "remove the driver's libraries that were installed in the container"
                    : FIX_RELOAD,
                "Driver/library version mismatch: the kernel's module is %s, and the libraries "
                "are %s",
                fact_text_or(host->facts, "one version", "driver/version"),
                *library ? library + 1 : "another");
}

static void check_cuda_version(const struct host_check *host)
{
    const char *cuda = fact_text(host->facts, "driver/cuda");
    const char *nccl = fact_text(host->facts, "nccl/version");
    if (!cuda || host_has_finding(host, FINDING_DRIVER_TOO_OLD))
        return;
    if (leading_number(cuda) < OLDEST_CUDA)
        host_report(host, if_nccl_runs(host), FINDING_DRIVER_TOO_OLD, "update the driver",
                    "the driver is too old: it runs CUDA %s at most, and %d or later is needed",
                    cuda, OLDEST_CUDA);
    else if (nccl && leading_number(cuda) < nccl_cuda_major(nccl))
        host_report(host, if_nccl_runs(host), FINDING_DRIVER_TOO_OLD,
                    "update the driver, or name an NCCL for an older CUDA in [nccl] home",
                    "the driver is too old for NCCL: it runs CUDA %s at most, and NCCL is %s", cuda,
                    nccl);
}

/* Returns whether NVML has failed, or CUDA's library is missing. */
static bool check_libraries(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    if (fact_number(facts, "probe/ask/code") == NVML_VERSION_MISMATCH)
        report_mismatch(host);
    else if (fact_is(facts, PROBE_FAILED, "probe/ask/outcome"))
        host_report_curable(
            host, if_nccl_runs(host), FINDING_GPU_ERRORS, CURE_AS_USER,
            machine_is_container(facts)
                ? "restart the container, which can lose its GPUs while it runs; if that "
                  "fails, tell the host's provider"
                : "see what `nvidia-smi` and `sudo dmesg` say; reboot",
            "%s fails: %s", fact_text_or(facts, "NVML", "probe/ask/call"),
            fact_text_or(facts, "no cause given", "probe/ask/detail"));
    else if (fact_number(facts, "driver/has_libcuda") == 0)
        host_report(host, if_nccl_runs(host), FINDING_DRIVER_TOO_OLD,
                    FIX_INSTALL "; if it is installed, add its libraries' folder to "
                                "LD_LIBRARY_PATH in [env]",
                    "a rank would not find libcuda.so.1, though the host has an NVIDIA GPU");
    else
        return false;
    return true;
}

bool check_driver(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    if (module_is_absent(facts)) {
        report_absent_module(host);
        return false;
    }
    if (check_lost_probe(host, "probe/ask", if_nccl_runs(host)) || check_libraries(host))
        return false;
    if (fact_is(facts, PROBE_NO_LIBRARY, "probe/ask/outcome"))
        host_report(host, SEVERITY_UNKNOWN, FINDING_GPU_UNTESTED,
                    "install the driver's libnvidia-ml, which NCCL needs too",
                    "the GPUs' state cannot be read: %s",
                    fact_text_or(facts, "no NVML", "probe/ask/detail"));
    check_cuda_version(host);
    return true;
}

/* By words that CUDA or NCCL put in the cause. */
static const struct {
    const char *words;
    enum finding_id id;
    enum cure cure;
    const char *fix;
} causes[] = {
    {"(CUDA error 803)", FINDING_DRIVER_MISMATCH, CURE_AS_USER,
     "reboot; or take a CUDA compat folder out of LD_LIBRARY_PATH"},
    {"(CUDA error 804)", FINDING_DRIVER_MISMATCH, CURE_AS_USER,
     "take the CUDA compat folder out of LD_LIBRARY_PATH"},
    {"(CUDA error 34)", FINDING_DRIVER_MISMATCH, CURE_AS_USER,
     "take CUDA's stubs folder out of LD_LIBRARY_PATH"},
    {"(CUDA error 802)", FINDING_FABRIC_MANAGER, CURE_AS_ROOT,
     "sudo systemctl start nvidia-fabricmanager"},
    {"(CUDA error 100)", FINDING_GPU_MISSING, CURE_AS_USER,
     "look at CUDA_VISIBLE_DEVICES, and at the permissions of /dev/nvidia*"},
    {"(CUDA error 46)", FINDING_GPU_BUSY, CURE_AS_USER, "see who has it with `nvidia-smi`"},
    {"out of memory", FINDING_GPU_BUSY, CURE_AS_USER, "see who has its memory with `nvidia-smi`"},
    {"no kernel image", FINDING_GPU_ARCHITECTURE, CURE_AS_USER,
     FIX_NCCL "that was built for these GPUs"},
    {"named symbol not found", FINDING_GPU_ARCHITECTURE, CURE_AS_USER,
     FIX_NCCL "that was built for these GPUs"},
    {"driver version is insufficient", FINDING_DRIVER_TOO_OLD, CURE_AS_USER,
     "update the driver, or " FIX_NCCL "for an older CUDA"},
    {"a driver for CUDA 11", FINDING_DRIVER_TOO_OLD, CURE_AS_USER, "update the driver"},
    {"(CUDA error 999)", FINDING_GPU_TEST_FAILED, CURE_AS_ROOT,
     "sudo modprobe nvidia_uvm # if it is loaded, reboot"},
    {"", FINDING_GPU_TEST_FAILED, CURE_UNKNOWN,
     "set NCCL_DEBUG = INFO in [env] and run `deploy --force`, to get NCCL's log"},
};

/* The topic names the GPU that the probe was looking at. */
static enum severity if_probed_gpu_is_taken(const struct host_check *host, const char *topic)
{
    return if_gpu_is_taken(host, gpu_at(host->facts, fact_text(host->facts, "%s/pci", topic)));
}

static void report_failure(const struct host_check *host, const char *topic, const char *where)
{
    const char *detail = fact_text_or(host->facts, "no cause given", "%s/detail", topic);
    size_t cause = 0;
    while (!strstr(detail, causes[cause].words))
        cause++;
    if (causes[cause].id != FINDING_GPU_TEST_FAILED && host_has_finding(host, causes[cause].id))
        return;
    host_report_curable(host, if_probed_gpu_is_taken(host, topic), causes[cause].id,
                        causes[cause].cure, causes[cause].fix, "%s fails%s: %s",
                        fact_text_or(host->facts, "CUDA", "%s/call", topic), where, detail);
}

static void report_no_nccl(const struct host_check *host, const char *detail)
{
    if (host_has_finding(host, FINDING_LIBRARY_MISSING))
        return;
    if (!detail || strstr(detail, "libnccl.so.2: cannot open"))
        host_report(host, SEVERITY_UNKNOWN, FINDING_GPU_UNTESTED,
                    "run `deploy`, which installs NCCL and then tests it",
                    "CUDA works, but no all-reduce was tried: the ranks' NCCL is not there yet");
    else
        host_report(host, SEVERITY_UNKNOWN, FINDING_GPU_UNTESTED, "",
                    "CUDA works, but no all-reduce was tried: %s", detail);
}

/* Until a deploy, the host may have another NCCL than its ranks will get. */
static bool tried_another_nccl(const struct facts *facts, const char *topic)
{
    const char *tried = fact_text(facts, "%s/nccl", topic);
    const char *meant = fact_text(facts, "nccl/version");
    if (!tried || !meant || !strchr(meant, '.'))
        return false;
    return !text_starts_with(meant, tried) || strspn(meant + strlen(tried), "0123456789");
}

/* Then the cause is the host's, and no one GPU's. */
static bool all_end_alike(const struct facts *facts, const char *detail)
{
    AUTO(string_list) ordinals = fact_names(facts, "probe/exercise");
    bool are_alike = detail && ordinals.count > 1;
    for (size_t i = 0; i < ordinals.count && are_alike; i++)
        are_alike = fact_is(facts, detail, "probe/exercise/%s/detail", ordinals.items[i]);
    return are_alike;
}

static void check_probed_gpu(const struct host_check *host, const char *topic, bool has_a_cause)
{
    const struct facts *facts = host->facts;
    const char *outcome = fact_text_or(facts, "", "%s/outcome", topic);
    const char *detail = fact_text(facts, "%s/detail", topic);
    const char *address = fact_text(facts, "%s/pci", topic);
    AUTO_FREE char *where =
        address && !all_end_alike(facts, detail) ? xformat(" on the GPU %s", address) : xstrdup("");
    if (tried_another_nccl(facts, topic))
        report_no_nccl(host, NULL);
    else if (strcmp(outcome, PROBE_NO_LIBRARY) == 0)
        report_no_nccl(host, detail);
    else if (strcmp(outcome, PROBE_WRONG) == 0)
        host_report(host, if_probed_gpu_is_taken(host, topic), FINDING_WRONG_RESULTS,
                    "have the GPU replaced", "an all-reduce of one rank%s got %s wrong", where,
                    detail ? detail : "values");
    else if (strcmp(outcome, PROBE_SPARED) == 0)
        host_report(host, SEVERITY_UNKNOWN, FINDING_GPU_UNTESTED, "check again when it has ended",
                    "no all-reduce was tried on a GPU that another job is using");
    else if (!check_lost_probe(host, topic, if_probed_gpu_is_taken(host, topic)) &&
             strcmp(outcome, PROBE_FAILED) == 0 && !has_a_cause)
        report_failure(host, topic, where);
}

void check_gpu_test(const struct host_check *host)
{
    /* A bad setting or a stopped fabric manager fails the test too, and is the better finding. */
    bool has_a_cause = findings_blame(host->check->findings, host->name);
    AUTO(string_list) ordinals = fact_names(host->facts, "probe/exercise");
    for (size_t i = 0; i < ordinals.count; i++) {
        AUTO_FREE char *topic = xformat("probe/exercise/%s", ordinals.items[i]);
        check_probed_gpu(host, topic, has_a_cause);
    }
}
