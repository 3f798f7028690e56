/* What a cloud's machine needs besides working ports: all its devices, a plug-in, a topology. */
#include <string.h>

#include "common/text.h"
#include "hardware/machine.h"
#include "hardware/roles.h"
#include "machine_rules.h"

static bool has_partners(const struct host_check *host)
{
    return host->check->cluster->host_count > 1 && !host->check->cluster->is_lab &&
           !rdma_disabled_by(host->facts);
}

static void check_device_count(const struct host_check *host, struct cloud_network network)
{
    bool is_efa = network.fabric == CLOUD_EFA;
    if (network.present < network.wanted)
        host_report(
            host, error_if(2 * network.present <= network.wanted && host_joins_others(host, NULL)),
            FINDING_RDMA_PORT_DOWN,
            is_efa ? "launch the instance with an EFA interface on each of its network "
                     "cards; " SOCKETS_ON_PURPOSE
                   : "create the instance with a NIC in each of its GPU "
                     "networks; " SOCKETS_ON_PURPOSE,
            "the host has %zu of the %zu%s %s that its GPUs need", network.present, network.wanted,
            network.gigabits > 0 ? "" : " or more", is_efa ? "EFA devices" : "NICs");
}

/* EFA's devices are RDMA ports, and their missing plug-in is an obstacle like any other. */
static void check_tcpx_plugin(const struct host_check *host, struct cloud_network network)
{
    if (network.fabric != CLOUD_TCPX || !network.present ||
        !fact_is(host->facts, "none", "nccl/plugin"))
        return;
    AUTO_FREE char *get =
        fix_for_plugin(host->facts, network.wanted > 4 ? "Google's GPUDirect-TCPXO plug-in"
                                                       : "Google's GPUDirect-TCPX plug-in");
    AUTO_FREE char *fix = xformat(
        "%s; its receive data path manager must run beside the job; " SOCKETS_ON_PURPOSE, get);
    host_report(host, if_nccl_joins_others(host), FINDING_SOCKET_FALLBACK, fix,
                "NCCL would use plain TCP beside the GPUs' %zu NICs: no network plug-in is found",
                network.present);
}

void check_cloud_network(const struct host_check *host)
{
    if (!has_partners(host))
        return;
    struct cloud_network network = cloud_network_of(host->facts);
    check_device_count(host, network);
    check_tcpx_plugin(host, network);
}

/* Whether the hypervisor hides which of several ports is whose. EFA's plug-in brings its own file.
 */
static bool needs_topology_file(const struct facts *facts)
{
    if (fact_number(facts, "system/virtual") != 1 || !gpus_have_nvswitch(facts) ||
        gpu_is_coherent(facts, 0) || rdma_needs_plugin(facts))
        return false;
    AUTO(rdma_ports) ports = rdma_ports_used(facts);
    for (size_t i = 0; i < ports.count; i++)
        for (int gpu = 0; gpu < gpu_count(facts); gpu++)
            if (!ports.items[i].pci || port_is_beside(facts, &ports.items[i], gpu))
                return false;
    return ports.count > 1 && gpu_count(facts) > 1;
}

static bool file_places_the_gpus(const struct facts *facts)
{
    const char *devices = fact_text(facts, "topology/devices");
    for (int gpu = 0; devices && gpu < gpu_count(facts); gpu++)
        if (!strcasestr(devices, fact_text_or(facts, "", "gpu/%d/pci", gpu)))
            return false;
    return devices;
}

void check_topology_file(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    const char *error = fact_text(facts, "topology/error");
    bool is_needed = has_partners(host) && needs_topology_file(facts);
    /* The agent has looked for the common file only, and not for a run's own. */
    if (text_starts_with(fact_text_or(facts, "", "env_from/NCCL_TOPO_FILE"), "[env run") ||
        (!error && (!is_needed || file_places_the_gpus(facts))))
        return;
    const char *fix = !is_needed ? "correct NCCL_TOPO_FILE, or unset it"
                      : machine_is_azure(facts)
                          ? "put this size's file from Azure's azhpc-images on the hosts (its HPC "
                            "images have it under /opt/microsoft), and set NCCL_TOPO_FILE in [env]"
                          : "get the provider's topology file, and set NCCL_TOPO_FILE in [env]";
    enum severity severity =
        error_if(is_needed && (error || machine_is_azure(facts)) && host_joins_others(host, NULL));
    AUTO_FREE char *setting = error ? setting_text(facts, "NCCL_TOPO_FILE") : NULL;
    if (error)
        host_report(host, severity, FINDING_TOPOLOGY_MISSING, fix,
                    "%s cannot be read (%s), and NCCL silently goes on without it", setting, error);
    else
        host_report(host, severity, FINDING_TOPOLOGY_MISSING, fix,
                    "NCCL cannot pair GPUs with NICs, and leaves GPUDirect RDMA off: the virtual "
                    "machine hides their switches, and %s",
                    fact_text(facts, "topology/devices") ? "its topology file is of other GPUs"
                                                         : "it has no topology file");
}
