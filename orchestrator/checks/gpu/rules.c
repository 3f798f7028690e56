#include "rules.h"

#include <stdio.h>
#include <stdlib.h>

#include "../rank_settings.h"

struct gpu_label gpu_label(const struct facts *facts, int gpu)
{
    struct gpu_label label;
    const char *address = fact_text(facts, "gpu/%d/pci", gpu);
    if (address)
        snprintf(label.text, sizeof(label.text), "GPU %d (%.16s)", gpu, address);
    else
        snprintf(label.text, sizeof(label.text), "GPU %d", gpu);
    return label;
}

/* Ranks take the first GPUs that they see. A user's program may take any. */
static bool run_takes(const struct host_check *host, const struct run *run, int gpu)
{
    int slots = host->config->slots;
    AUTO_FREE char *visible = rank_value(host, run, "CUDA_VISIBLE_DEVICES");
    int place = gpu_place(host->facts, visible, gpu);
    return place >= 0 && (run->program || !slots || place < slots * run->gpus_per_rank);
}

enum severity if_gpu_is_taken(const struct host_check *host, int gpu)
{
    const struct cluster *cluster = host->check->cluster;
    for (const struct run *run = cluster->runs; run < cluster->runs + cluster->run_count; run++)
        if (host_runs_nccl(host, run) && (gpu < 0 || run_takes(host, run, gpu)))
            return SEVERITY_ERROR;
    return SEVERITY_WARNING;
}

static void check_own_gpus(const struct host_check *host)
{
    if (!host->facts->has_gpu || !check_driver(host))
        return;
    check_fabric(host);
    check_gpu_count(host);
    check_gpu_health(host);
    check_gpu_test(host);
}

void check_gpus(const struct check *check)
{
    FOR_EACH_HOST (host, check)
        check_own_gpus(host);
    check_gpu_needs(check);
    check_gpu_peers(check);
    FOR_EACH_HOST (host, check)
        check_pcie_links(host);
    FOR_EACH_HOST (host, check)
        check_peer_to_peer(host);
}
