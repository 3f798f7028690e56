/* The order of the rules. One that comes earlier may silence a later one. */
#include "machine_rules.h"

void check_hosts(const struct check *check)
{
    check_interfaces(check);
    check_nccl_libraries(check);
    check_system(check);
    check_nccl_conf(check);
    check_variables(check);
    check_mpi_args(check);
}

static void check_own_gpus(const struct host_check *host)
{
    if (!host->facts->has_gpu || !check_driver(host))
        return;
    check_fabric(host);
    check_gpu_count(host);
    check_gpu_health(host);
    check_xids(host);
    check_gpu_test(host);
}

void check_gpus(const struct check *check)
{
    FOR_EACH_HOST (host, check)
        check_own_gpus(host);
    check_gpu_needs(check);
    check_gpu_peers(check);
    check_cliques(check);
    FOR_EACH_HOST (host, check)
        check_pcie_links(host);
    FOR_EACH_HOST (host, check)
        check_peer_to_peer(host);
}
