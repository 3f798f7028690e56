/* GPUDirect RDMA, by the tests that each version of NCCL makes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hardware/gpus.h"
#include "hardware/settings.h"
#include "rules.h"

enum {
    FIRST_DRIVER_WITH_PEERMEM = 470
};

static bool has_peermem(const struct facts *facts, const char *name)
{
    return fact_number(facts, "peermem/%s", name) == 1;
}

/* NCCL tries the call and never looks at the version, so a backport such as RHEL 8's counts. */
static bool kernel_lacks_dmabuf(const struct facts *facts, const char *release)
{
    return strverscmp(release, "5.12") < 0 && fact_number(facts, "verbs/backported_dmabuf") != 1;
}

/* Only the GPUs that ranks may see are asked. NAN if none was. */
static double gpus_have_dmabuf(const struct facts *facts)
{
    double answer = NAN;
    for (int gpu = 0; gpu < gpu_count(facts) && isnan(answer); gpu++)
        answer = fact_number(facts, "gpu/%d/dmabuf", gpu);
    return answer;
}

static enum gpu_direct by_dmabuf(const struct facts *facts)
{
    const char *kernel = fact_text(facts, "system/kernel");
    bool knows_nccl = fact_text(facts, "nccl/version");
    double by_gpu = gpus_have_dmabuf(facts);
    if (by_gpu == 0 || (isnan(by_gpu) && fact_number(facts, "driver/open") == 0) ||
        fact_number(facts, "verbs/dmabuf") == 0 || !nccl_number(facts, "NCCL_DMABUF_ENABLE", 1) ||
        (knows_nccl && !nccl_is_at_least(facts, 2, 13, 4)) ||
        (kernel && kernel_lacks_dmabuf(facts, kernel)))
        return GPU_DIRECT_NONE;
    return by_gpu == 1 && knows_nccl && kernel ? GPU_DIRECT_DMABUF : GPU_DIRECT_UNKNOWN;
}

enum gpu_direct rdma_gpu_direct(const struct facts *facts)
{
    if (rdma_needs_plugin(facts))
        return GPU_DIRECT_UNKNOWN;
    if (has_peermem(facts, "nv_mem") ||
        (has_peermem(facts, "nv_mem_nc") && nccl_is_at_least(facts, 2, 22, 3)) ||
        (has_peermem(facts, "nvidia_peermem") && nccl_is_at_least(facts, 2, 23, 4)))
        return GPU_DIRECT_PEERMEM;
    if (!fact_text(facts, "nccl/version") &&
        (has_peermem(facts, "nv_mem_nc") || has_peermem(facts, "nvidia_peermem")))
        return GPU_DIRECT_UNKNOWN;
    return by_dmabuf(facts);
}

bool rdma_awaits_dmabuf_test(const struct facts *facts)
{
    return fact_number(facts, "driver/open") == 1 && fact_number(facts, "driver/cuda") >= 11.7 &&
           fact_text(facts, "nccl/version") && isnan(gpus_have_dmabuf(facts));
}

static bool is_geforce(const struct facts *facts)
{
    return strstr(fact_text_or(facts, "", "gpu/0/name"), "GeForce");
}

const char *rdma_wanted_peermem(const struct facts *facts)
{
    if (!facts->has_gpu || is_geforce(facts) || !host_uses_rdma(facts) ||
        rdma_gpu_direct(facts) != GPU_DIRECT_NONE || has_peermem(facts, "nv_mem_nc") ||
        has_peermem(facts, "nvidia_peermem"))
        return NULL;
    return fact_number(facts, "driver/version") < FIRST_DRIVER_WITH_PEERMEM ? "nv_peer_mem"
                                                                            : "nvidia_peermem";
}

static void report_no_peermem(const struct subject *subject, const char *module)
{
    char *fix = xformat("sudo modprobe %s # or check --fix; if that says Invalid argument, install "
                        "OFED and then the driver again",
                        module);
    subject_report(subject, SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE, fix,
                   "no peermem module is loaded and DMA-BUF is not available, so RDMA traffic is "
                   "copied through host memory");
    free(fix);
}

void judge_gpu_direct(const struct subject *subject)
{
    const struct facts *facts = subject->facts;
    const char *level = fact_text_or(facts, "", "env/NCCL_NET_GDR_LEVEL");
    enum gpu_direct way = rdma_gpu_direct(facts);
    if (is_geforce(facts))
        subject_report(subject, SEVERITY_NOTE, FINDING_GDR_UNAVAILABLE, "",
                       "%s has no GPUDirect RDMA, so traffic goes through host memory",
                       fact_text(facts, "gpu/0/name"));
    else if (strcmp(level, "0") == 0 || strcmp(level, "LOC") == 0)
        subject_report(subject, SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE,
                       "unset NCCL_NET_GDR_LEVEL", "NCCL_NET_GDR_LEVEL=%s turns GPUDirect RDMA off",
                       level);
    else if (way == GPU_DIRECT_UNKNOWN && !rdma_awaits_dmabuf_test(facts))
        subject_report(
            subject, SEVERITY_UNKNOWN, FINDING_GDR_UNAVAILABLE,
            "look for GDRDMA in a run's log with NCCL_DEBUG=INFO",
            "whether this NCCL has GPUDirect RDMA, by peermem or DMA-BUF, could not be told");
    else if (rdma_wanted_peermem(facts))
        report_no_peermem(subject, rdma_wanted_peermem(facts));
    else if (way == GPU_DIRECT_NONE)
        subject_report(subject, SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE,
                       "use NCCL 2.23.4 or later, in [nccl] home",
                       "peermem is loaded, but NCCL %s looks for it only in "
                       "/sys/kernel/mm/memory_peers/nv_mem, and DMA-BUF is not available",
                       fact_text(facts, "nccl/version"));
}
