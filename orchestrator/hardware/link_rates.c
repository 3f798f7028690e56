#include "hardware/link_rates.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "hardware/gpus.h"
#include "hardware/machine.h"
#include "hardware/roles.h"
#include "hardware/settings.h"

enum {
    GPUS_ON_A_SWITCHED_BOARD = 8
};

static const char *address_of(const struct facts *facts, size_t rank)
{
    return fact_text(facts, "gpu/%d/pci", gpu_of_rank(facts, rank));
}

static bool gpus_reach(const struct facts *facts, size_t gpus, const char *how)
{
    for (size_t one = 0; one < gpus; one++)
        for (size_t other = one + 1; other < gpus; other++)
            if (!fact_is(facts, how, "gpu/%d/peer/%d", gpu_of_rank(facts, one),
                         gpu_of_rank(facts, other)))
                return false;
    return true;
}

/* Published results: 480 for a ring's 370 on Hopper, and 835 for 720 on Blackwell. */
double link_nvls_gain(const struct facts *facts, size_t gpus)
{
    const char *architecture = fact_text_or(facts, "", "gpu/0/architecture");
    long number = strtol(architecture + strcspn(architecture, "0123456789"), NULL, 10);
    bool has_nvls = gpus >= GPUS_ON_A_SWITCHED_BOARD && gpus_have_nvswitch(facts) && number >= 90 &&
                    nccl_is_at_least(facts, 2, 17, 0) &&
                    nccl_number(facts, "NCCL_NVLS_ENABLE", 1) && !fact_text(facts, "env/NCCL_ALGO");
    return !has_nvls ? 1 : number < 100 ? 1.28 : 1.16;
}

static struct link_rate over_nvlink(const struct facts *facts, size_t gpus)
{
    struct link_rate link = {OVER_NVLINK, .ports = 1};
    for (int gpu = 0; gpu < gpu_count(facts); gpu++)
        link.rate = fmax(link.rate, fact_number(facts, "gpu/%d/nvlink_rate", gpu));
    if (link.rate == 0)
        return link_rate_of_board(fact_text_or(facts, "", "gpu/0/name"), gpus);
    /* Without a switch, a GPU's links are shared out among all its peers. */
    size_t peers = (size_t)gpu_nvlink_peers(facts, gpu_of_rank(facts, 0));
    if (!gpus_have_nvswitch(facts) && peers >= gpus)
        link.rate *= (double)(gpus - 1) / (double)peers;
    snprintf(link.name, sizeof(link.name), "%.0f GB/s of NVLink", link.rate);
    return link;
}

static struct link_rate over_pcie(const struct facts *facts, size_t gpus)
{
    struct link_rate link = {OVER_PCIE_SWITCH, INFINITY, .ports = 1};
    const char *first = address_of(facts, 0);
    for (size_t i = 0; i < gpus; i++) {
        const char *address = address_of(facts, i);
        if (isnan(pci_bandwidth(facts, address)))
            return (struct link_rate){0};
        link.rate = fmin(link.rate, pci_bandwidth(facts, address));
        if (i && pci_distance(facts, first, address) > PCI_PXB)
            link.kind = OVER_PCIE_CPU;
    }
    if (!gpus_reach(facts, gpus, "p2p"))
        link.kind = gpus_reach(facts, gpus, "none") ? OVER_HOST_MEMORY : OVER_PCIE_CPU;
    snprintf(link.name, sizeof(link.name), "%.0f GB/s of PCIe", link.rate);
    return link;
}

struct link_rate link_rate_inside(const struct facts *facts, size_t gpus)
{
    if (!fact_text(facts, "gpu/0/peer/1"))
        return (struct link_rate){0};
    /* Behind NVSwitches, a GPU that NVLink does not reach is broken. */
    return gpus_have_nvswitch(facts) || gpus_reach(facts, gpus, "nvlink") ? over_nvlink(facts, gpus)
                                                                          : over_pcie(facts, gpus);
}

struct link_rate link_rate_of_board(const char *gpu_name, size_t gpus)
{
    static const struct {
        const char *name;
        double rate;
    } boards[] = {{"A100-SXM4-40GB", 300}, {"A100-SXM4-80GB", 300}, {"A800-SXM4-80GB", 200},
                  {"H100 80GB HBM3", 450}, {"NVIDIA H200", 450},    {"NVIDIA H800", 200},
                  {"NVIDIA B200", 900}};
    struct link_rate link = {OVER_NVLINK, .ports = 1};
    for (size_t i = 0; i < COUNT_OF(boards) && gpus == GPUS_ON_A_SWITCHED_BOARD; i++)
        if (text_ends_with(gpu_name, boards[i].name))
            link.rate = boards[i].rate;
    snprintf(link.name, sizeof(link.name), "%.0f GB/s of NVLink", link.rate);
    return link;
}

/* The ports of one adapter share its PCIe link, also where each is a function of its own. */
static double port_rate(const struct facts *facts, const struct rdma_ports *ports,
                        const struct rdma_port *port)
{
    double sharing = 0;
    for (size_t i = 0; port->pci && i < ports->count; i++)
        sharing += ports->items[i].pci &&
                   strncmp(ports->items[i].pci, port->pci, strcspn(port->pci, ".")) == 0;
    return fmin(port->gigabits / 8, pci_payload(facts, port->pci) / fmax(1, sharing));
}

/* What the GPUs' own links let through, or NAN. A Grace's GPU has C2C instead. */
static double through_gpus(const struct facts *facts, size_t gpus)
{
    double rate = gpus && !gpu_is_coherent(facts, 0) ? 0 : NAN;
    for (size_t gpu = 0; gpu < gpus; gpu++)
        rate += pci_payload(facts, address_of(facts, gpu));
    return rate;
}

/* Where published results show that a machine gets only a share of its wires. */
static const char *handicap_of(const struct facts *facts, size_t ports, double *share)
{
    if (gpu_is_gb10(facts)) {
        *share = 10 / 21.9; /* NVIDIA's pass marks for a ring and for a pair */
        return ports > 2 && (fact_text(facts, FACT_CHOSEN_ROUTING) ||
                             nccl_number(facts, SUBNET_ROUTING, 0))
                   ? " in a ring"
                   : NULL;
    }
    *share = 80.0 / 96;
    return gpu_is_coherent(facts, 0) && fact_text(facts, "nccl/version") &&
                   !nccl_number(facts, "NCCL_NET_GDR_C2C", nccl_is_at_least(facts, 2, 27, 0))
               ? " without GPUDirect over C2C"
               : NULL;
}

/* Drops the ports that do not serve those GPUs. */
static struct link_rate over_ports(const struct facts *facts, struct rdma_ports *ports, size_t gpus)
{
    size_t each = (size_t)ceil((double)ports->count / fmax(1, gpu_count(facts)));
    if (gpus < (size_t)gpu_count(facts)) {
        ports_keep_serving(facts, ports, gpus);
        /* A hypervisor may hide which ports are whose, and a few GPUs cannot fill them all. */
        if (gpus && isnan(through_gpus(facts, gpus)) && gpus * each < ports->count)
            ports->count = gpus * each;
    }
    struct link_rate link = {OVER_RDMA, .ports = ports->count};
    for (size_t i = 0; i < ports->count; i++)
        link.rate += port_rate(facts, ports, &ports->items[i]);
    link.rate = fmin(link.rate, through_gpus(facts, gpus));
    bool is_behind_pcie = link.rate < 0.95 * ports_gigabits(ports) / 8;
    double share;
    const char *handicap = handicap_of(facts, ports->count, &share);
    link.rate *= handicap ? share : 1;
    AUTO_FREE char *rates = rdma_rates_of(ports);
    snprintf(link.name, sizeof(link.name), "%s%s%s", rates, is_behind_pcie ? " behind PCIe" : "",
             handicap ? handicap : "");
    return link;
}

static struct link_rate over_rdma(const struct facts *facts, size_t gpus)
{
    /* Even all its GPUs leave out a port that is nearest to none. */
    AUTO(rdma_ports) ports = rdma_ports_serving(facts, gpus < (size_t)gpu_count(facts) ? 0 : gpus);
    return over_ports(facts, &ports, gpus);
}

static struct link_rate over_cloud(const struct facts *facts, struct cloud_network network,
                                   size_t gpus)
{
    double share = fmin(1, (double)gpus / fmax(1, gpu_count(facts)));
    size_t devices = (size_t)ceil(share * (double)network.wanted);
    struct link_rate link = {OVER_RDMA, (double)devices * network.gigabits / 8, .ports = devices};
    snprintf(link.name, sizeof(link.name), "%zu × %g Gb/s", devices, network.gigabits);
    return link;
}

struct link_rate link_rate_installed(const struct facts *facts, size_t gpus, const char *hcas)
{
    struct cloud_network cloud = cloud_network_of(facts);
    if (cloud.gigabits > 0)
        return over_cloud(facts, cloud, gpus);
    AUTO(port_roles) roles = port_roles_of(facts);
    AUTO(rdma_ports) rails = ports_listed(&roles.rails, hcas);
    if (!rails.count || roles.gigabits == 0)
        return (struct link_rate){0};
    bool takes_all = !hcas && gpus >= (size_t)gpu_count(facts);
    for (size_t i = 0; takes_all && i < roles.missing_adapters * roles.ports_per_adapter; i++)
        *APPEND(rails.items, rails.count) = (struct rdma_port){0};
    for (size_t i = 0; i < rails.count; i++)
        rails.items[i].gigabits = roles.gigabits;
    return over_ports(facts, &rails, gpus);
}

const char *link_tcp_interface(const struct checked_host *host, enum backend backend)
{
    const char *setting = fact_text(host->facts, "env/NCCL_SOCKET_IFNAME");
    if (backend == BACKEND_HOST)
        return host->interface;
    if (host_uses_rdma(host->facts))
        return NULL;
    if (!nccl_heeds_interfaces(setting))
        return host->interface;
    const struct address *address = nccl_address(host->facts, setting);
    return address ? address->interface : NULL;
}

double link_megabits(const struct checked_host *host, const char *interface)
{
    if (!interface || strcmp(interface, "lo") == 0)
        return 0;
    if (host->host->lab_rate)
        return (double)host->host->lab_rate / 1e6;
    const char *kind = fact_text_or(host->facts, "", "net/%s/kind", interface);
    bool is_real =
        strcmp(kind, "physical") == 0 || strcmp(kind, "bond") == 0 || strcmp(kind, "vlan") == 0;
    return is_real ? fmax(0, fact_number(host->facts, "net/%s/megabits", interface)) : 0;
}

struct rate_text link_rate_text(double megabits)
{
    struct rate_text rate;
    snprintf(rate.text, sizeof(rate.text), "%g %s", megabits < 1000 ? megabits : megabits / 1000,
             megabits < 1000 ? "Mb/s" : "Gb/s");
    return rate;
}

/* Of the interfaces that were chosen, each GPU takes one. */
static size_t tcp_interfaces(const struct facts *facts, enum backend backend, size_t gpus)
{
    AUTO(string_list) names = {0};
    if (backend != BACKEND_HOST && !fact_text(facts, "env/NCCL_SOCKET_IFNAME"))
        text_split(fact_text_or(facts, "", FACT_CHOSEN_INTERFACES), ",", &names);
    return (size_t)fmax(1, fmin((double)names.count, (double)gpus));
}

static struct link_rate over_tcp(const struct checked_host *host, enum backend backend, size_t gpus)
{
    double megabits = link_megabits(host, link_tcp_interface(host, backend));
    size_t count = tcp_interfaces(host->facts, backend, gpus);
    bool is_nominal = host->host->lab_rate || fact_number(host->facts, "system/virtual") == 1;
    struct link_rate link = {is_nominal ? OVER_NOMINAL : OVER_TCP, (double)count * megabits / 8000,
                             .ports = count};
    AUTO_FREE char *times = count > 1 ? xformat("%zu × ", count) : xstrdup("");
    snprintf(link.name, sizeof(link.name), "TCP at %s%s", times, link_rate_text(megabits).text);
    return link;
}

struct link_rate link_rate_between(const struct checked_host *host, enum backend backend,
                                   size_t gpus)
{
    return backend != BACKEND_HOST && host_uses_rdma(host->facts) ? over_rdma(host->facts, gpus)
                                                                  : over_tcp(host, backend, gpus);
}
