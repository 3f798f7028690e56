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
static bool run_takes(const struct subject *subject, const struct run *run, int gpu)
{
    int slots = subject->host->host->slots;
    AUTO_FREE char *visible = rank_value(subject, run, "CUDA_VISIBLE_DEVICES");
    int place = gpu_place(subject->facts, visible, gpu);
    return place >= 0 && (run->program || !slots || place < slots * run->gpus_per_rank);
}

enum severity if_gpu_is_taken(const struct subject *subject, int gpu)
{
    const struct cluster *cluster = subject->check->cluster;
    for (const struct run *run = cluster->runs; run < cluster->runs + cluster->run_count; run++)
        if (subject_runs_nccl(subject, run) && (gpu < 0 || run_takes(subject, run, gpu)))
            return SEVERITY_ERROR;
    return SEVERITY_WARNING;
}

static void judge_own_gpus(const struct subject *subject)
{
    if (!subject->facts->has_gpu || !judge_driver(subject))
        return;
    judge_fabric(subject);
    judge_count(subject);
    judge_health(subject);
    judge_exercise(subject);
}

void check_gpus(const struct check *check)
{
    check_each_host(check, judge_own_gpus);
    check_gpu_needs(check);
    check_gpu_peers(check);
    check_each_host(check, judge_pcie_links);
    check_each_host(check, judge_peer_to_peer);
}
