#include "hardware/link_rates.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "hardware/gpus.h"
#include "hardware/pci.h"
#include "hardware/rdma.h"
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

/* Of the first rank's GPU, in the job or not. */
static size_t nvlink_peers(const struct facts *facts)
{
    size_t peers = 0;
    for (int peer = 0; peer < gpu_count(facts); peer++)
        peers += fact_is(facts, "nvlink", "gpu/%d/peer/%d", gpu_of_rank(facts, 0), peer);
    return peers;
}

/* Some boards do not show their switches on the PCI bus. */
static bool has_nvswitch(const struct facts *facts)
{
    return fact_number(facts, "nvswitch/count") > 0 ||
           nvlink_peers(facts) + 1 >= GPUS_ON_A_SWITCHED_BOARD;
}

bool link_has_nvls(const struct facts *facts, size_t gpus)
{
    const char *architecture = fact_text(facts, "gpu/0/architecture");
    return gpus >= GPUS_ON_A_SWITCHED_BOARD && has_nvswitch(facts) && architecture &&
           strtol(architecture + strcspn(architecture, "0123456789"), NULL, 10) >= 90 &&
           nccl_is_at_least(facts, 2, 17, 0) && nccl_number(facts, "NCCL_NVLS_ENABLE", 1) &&
           !fact_text(facts, "env/NCCL_ALGO");
}

static struct link_rate over_nvlink(const struct facts *facts, size_t gpus)
{
    struct link_rate link = {OVER_NVLINK, .ports = 1};
    for (size_t i = 0; i < gpus; i++)
        link.rate =
            fmax(link.rate, fact_number(facts, "gpu/%d/nvlink_rate", gpu_of_rank(facts, i)));
    /* Without a switch, a GPU's links are shared out among all its peers. */
    size_t peers = nvlink_peers(facts);
    if (!has_nvswitch(facts) && peers >= gpus)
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
        link.kind = OVER_PCIE_CPU;
    snprintf(link.name, sizeof(link.name), "%.0f GB/s of PCIe", link.rate);
    return link;
}

struct link_rate link_rate_inside(const struct facts *facts, size_t gpus)
{
    if (!fact_text(facts, "gpu/0/peer/1"))
        return (struct link_rate){0};
    return gpus_reach(facts, gpus, "nvlink") ? over_nvlink(facts, gpus) : over_pcie(facts, gpus);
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

/* pci_bandwidth is what NCCL plans with; a NIC's large packets get a little more through. */
static double pcie_payload(const struct facts *facts, const char *address)
{
    return 1.05 * pci_bandwidth(facts, address);
}

/* The ports of one adapter share its PCIe link, also where each is a function of its own. */
static double port_rate(const struct facts *facts, const struct rdma_ports *ports,
                        const struct rdma_port *port)
{
    double sharing = 0;
    for (size_t i = 0; port->pci && i < ports->count; i++)
        sharing += ports->items[i].pci &&
                   strncmp(ports->items[i].pci, port->pci, strcspn(port->pci, ".")) == 0;
    return fmin(port->gigabits / 8, pcie_payload(facts, port->pci) / fmax(1, sharing));
}

static struct link_rate over_rdma(const struct facts *facts, size_t gpus)
{
    AUTO(rdma_ports) ports = rdma_ports_serving(facts, gpus);
    /* A hypervisor may hide which ports are whose, and a few GPUs cannot fill them all. */
    if (gpus && gpus < (size_t)gpu_count(facts) &&
        isnan(pcie_payload(facts, address_of(facts, 0)))) {
        AUTO(rdma_ports) used = rdma_ports_used(facts);
        size_t share = gpus * (size_t)ceil((double)used.count / gpu_count(facts));
        ports.count = share < ports.count ? share : ports.count;
    }
    struct link_rate link = {OVER_RDMA, .ports = ports.count};
    double on_the_wire = 0;
    for (size_t i = 0; i < ports.count; i++) {
        link.rate += port_rate(facts, &ports, &ports.items[i]);
        on_the_wire += ports.items[i].gigabits / 8;
    }
    double of_gpus = 0;
    for (size_t gpu = 0; gpu < gpus; gpu++)
        of_gpus += pcie_payload(facts, address_of(facts, gpu));
    if (of_gpus > 0)
        link.rate = fmin(link.rate, of_gpus);
    AUTO_FREE char *rates = rdma_rates_of(&ports);
    snprintf(link.name, sizeof(link.name), "%s%s", rates,
             link.rate < 0.95 * on_the_wire ? " behind PCIe" : "");
    return link;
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

static struct link_rate over_tcp(const struct checked_host *host, const char *interface)
{
    double megabits = link_megabits(host, interface);
    bool is_nominal = host->host->lab_rate || fact_number(host->facts, "system/virtual") == 1;
    struct link_rate link = {is_nominal ? OVER_NOMINAL : OVER_TCP, megabits / 8000, .ports = 1};
    snprintf(link.name, sizeof(link.name), "TCP at %s", link_rate_text(megabits).text);
    return link;
}

struct link_rate link_rate_between(const struct checked_host *host, enum backend backend,
                                   size_t gpus)
{
    return backend != BACKEND_HOST && host_uses_rdma(host->facts)
               ? over_rdma(host->facts, gpus)
               : over_tcp(host, link_tcp_interface(host, backend));
}
