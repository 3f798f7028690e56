/* GPUDirect RDMA, by the tests that each version of NCCL makes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hardware/gpus.h"
#include "hardware/settings.h"
#include "rules.h"

static void report_no_peermem(const struct host_check *host, const char *module)
{
    AUTO_FREE char *fix =
        xformat("sudo modprobe %s # or check --fix; if that says Invalid argument, install "
                "OFED and then the driver again",
                module);
    host_report(host, SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE, fix,
                "no peermem module is loaded and DMA-BUF is not available, so RDMA traffic is "
                "copied through host memory");
}

void check_gpu_direct(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    const char *level = fact_text_or(facts, "", "env/NCCL_NET_GDR_LEVEL");
    enum gpu_direct way = rdma_gpu_direct(facts);
    if (gpu_is_geforce(facts))
        host_report(host, SEVERITY_NOTE, FINDING_GDR_UNAVAILABLE, "",
                    "%s has no GPUDirect RDMA, so traffic goes through host memory",
                    fact_text(facts, "gpu/0/name"));
    else if (strcmp(level, "0") == 0 || strcmp(level, "LOC") == 0)
        host_report(host, SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE, "unset NCCL_NET_GDR_LEVEL",
                    "NCCL_NET_GDR_LEVEL=%s turns GPUDirect RDMA off", level);
    else if (way == GPU_DIRECT_UNKNOWN && !rdma_awaits_dmabuf_test(facts))
        host_report(
            host, SEVERITY_UNKNOWN, FINDING_GDR_UNAVAILABLE,
            "look for GDRDMA in a run's log with NCCL_DEBUG=INFO",
            "whether this NCCL has GPUDirect RDMA, by peermem or DMA-BUF, could not be told");
    else if (rdma_wanted_peermem(facts))
        report_no_peermem(host, rdma_wanted_peermem(facts));
    else if (way == GPU_DIRECT_NONE)
        host_report(host, SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE,
                    "use NCCL 2.23.4 or later, in [nccl] home",
                    "peermem is loaded, but NCCL %s looks for it only in "
                    "/sys/kernel/mm/memory_peers/nv_mem, and DMA-BUF is not available",
                    fact_text(facts, "nccl/version"));
}
