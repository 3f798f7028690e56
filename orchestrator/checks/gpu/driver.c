/* Whether the driver lets CUDA start. */
#include <stdlib.h>
#include <string.h>

#include "common/probe.h"
#include "model/software.h"
#include "rules.h"

#define FIX_INSTALL "install NVIDIA's driver, and see that `nvidia-smi` lists the GPUs"
#define FIX_RELOAD "reboot, which loads the module of the driver that is installed"

enum {
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_VERSION_MISMATCH = 18,
    OLDEST_CUDA = 11,
};

bool check_lost_probe(const struct host_check *host, const char *topic, enum severity severity)
{
    const struct facts *facts = host->facts;
    const char *outcome = fact_text_or(facts, "", "%s/outcome", topic);
    const char *detail = fact_text_or(facts, "no cause given", "%s/detail", topic);
    const char *address = fact_text_or(facts, "", "%s/pci", topic);
    AUTO_FREE char *where = xformat("%s%s%s", fact_text_or(facts, "its start", "%s/call", topic),
                                    *address ? " on the GPU " : "", address);
    bool is_lost = true;
    if (strcmp(outcome, PROBE_STUCK) == 0)
        host_report(host, severity, FINDING_GPU_UNRESPONSIVE,
                    "look for Xid in `sudo dmesg`, and reboot; if the host is only slow, "
                    "set " PROBE_PATIENCE_VARIABLE " in [env]",
                    "%s did not return within %s", where, detail);
    else if (strcmp(outcome, PROBE_CRASHED) == 0)
        host_report(host, severity, FINDING_GPU_UNRESPONSIVE,
                    "look for Xid in `sudo dmesg`; reboot, or install the driver again",
                    "%s crashed: %s", where, detail);
    else if (strcmp(outcome, PROBE_UNABLE) == 0)
        host_report(host, SEVERITY_UNKNOWN, FINDING_GPU_UNTESTED,
                    "look at the GPUs with nvidia-smi", "nccl-probe cannot test the GPUs: %s",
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
                "sudo modprobe nvidia # if that fails, " FIX_INSTALL,
                "the host has an NVIDIA GPU, and NVIDIA's kernel module is not loaded%s%s",
                is_taken ? ": the GPU is bound to " : "", is_taken ? bound : "");
}

static void report_mismatch(const struct host_check *host)
{
    const char *library = fact_text_or(host->facts, "", "driver/nvml");
    /* NVML's version is CUDA's major one, then the driver's. */
    library += strcspn(library, ".");
    host_report(host, if_nccl_runs(host), FINDING_DRIVER_MISMATCH, FIX_RELOAD,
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
                    "the driver runs CUDA %s at most, and %d is the least that will do", cuda,
                    OLDEST_CUDA);
    else if (nccl && leading_number(cuda) < nccl_cuda_major(nccl))
        host_report(host, if_nccl_runs(host), FINDING_DRIVER_TOO_OLD,
                    "update the driver, or name an NCCL for an older CUDA in [nccl] home",
                    "the driver runs CUDA %s at most, and NCCL is %s", cuda, nccl);
}

/* Returns whether NVML has failed, or CUDA's library is missing. */
static bool check_libraries(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    if (fact_number(facts, "probe/ask/code") == NVML_VERSION_MISMATCH)
        report_mismatch(host);
    else if (fact_is(facts, PROBE_FAILED, "probe/ask/outcome"))
        host_report(host, if_nccl_runs(host), FINDING_GPU_ERRORS,
                    "see what `nvidia-smi` and `sudo dmesg` say; reboot", "%s fails: %s",
                    fact_text_or(facts, "NVML", "probe/ask/call"),
                    fact_text_or(facts, "no cause given", "probe/ask/detail"));
    else if (fact_number(facts, "driver/has_libcuda") == 0)
        host_report(host, if_nccl_runs(host), FINDING_DRIVER_TOO_OLD,
                    FIX_INSTALL "; if it is installed, add its libraries' folder to "
                                "LD_LIBRARY_PATH in [env]",
                    "the host has an NVIDIA GPU, and a rank would not find libcuda.so.1");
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

bool cuda_has_started(const struct facts *facts)
{
    return fact_text(facts, "driver/cuda_gpus");
}
