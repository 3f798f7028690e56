#include "hardware/cliques.h"

#include "common/text.h"
#include "hardware/gpus.h"
#include "hardware/settings.h"

bool host_is_tray(const struct facts *facts)
{
    bool is_gh200 = text_starts_with(fact_text_or(facts, "", "gpu/0/name"), "NVIDIA GH");
    return gpu_is_coherent(facts, 0) && !gpu_is_gb10(facts) &&
           fact_text(facts, is_gh200 ? "gpu/0/clique" : "gpu/0/fabric");
}

const char *host_clique(const struct facts *facts)
{
    const char *clique = fact_text(facts, "gpu/0/clique");
    for (int gpu = 0; clique && gpu < gpu_count(facts); gpu++)
        if (!fact_is(facts, "ready", "gpu/%d/fabric", gpu) ||
            !fact_is(facts, clique, "gpu/%d/clique", gpu))
            return NULL;
    return clique;
}

struct host_groups hosts_by_clique(const struct checked_host *hosts, size_t count)
{
    struct host_groups cliques = {0};
    for (size_t i = 0; i < count; i++)
        host_groups_add(&cliques, host_clique(hosts[i].facts), hosts[i].name);
    return cliques;
}

const char *cliques_disabled_by(const struct facts *facts)
{
    return !nccl_number(facts, "NCCL_MNNVL_ENABLE", 1)   ? "NCCL_MNNVL_ENABLE"
           : !nccl_number(facts, "NCCL_CUMEM_ENABLE", 1) ? "NCCL_CUMEM_ENABLE"
                                                         : NULL;
}

bool nvlink_joins(const struct checked_host *hosts, size_t count)
{
    AUTO(host_groups) cliques = hosts_by_clique(hosts, count);
    bool joins = count > 1 && cliques.count && cliques.groups[0].hosts.count == count;
    for (size_t i = 0; i < count && joins; i++)
        joins = !cliques_disabled_by(hosts[i].facts);
    return joins;
}

bool nvlink_should_join(const struct checked_host *hosts, size_t count)
{
    AUTO(host_groups) cliques = hosts_by_clique(hosts, count);
    if (!cliques.count)
        return false;
    size_t most = cliques.groups[0].hosts.count;
    return most > 1 && 2 * most > count &&
           (cliques.count == 1 || cliques.groups[1].hosts.count == 1);
}
