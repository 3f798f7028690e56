/* PCIe links that carry less than they should, and ACS or an IOMMU that stops direct traffic. */
#include <math.h>

#include "common/text.h"
#include "common/units.h"
#include "rules.h"

#define FIX_LINK "power the host off and on; if the link stays narrow, have the card reseated"

/* A guest cannot see the slot, and clouds put x16 cards in x8 ones, so neighbours are compared. */
static double widest_like(const struct host_check *host, const char *address)
{
    const struct check *check = host->check;
    const char *kind = fact_text(host->facts, "pci/%s/kind", address);
    double own_limit = fact_number(host->facts, "pci/%s/max_width", address);
    size_t next = (host->index + 1) % check->host_count;
    const struct facts *others[] = {host->facts, check->hosts[next].facts, check->hosts->facts};
    double widest = 0;
    for (size_t i = 0; i < COUNT_OF(others) && kind; i++) {
        AUTO(string_list) devices = fact_names(others[i], "pci");
        for (size_t j = 0; j < devices.count; j++)
            if (fact_is(others[i], kind, "pci/%s/kind", devices.items[j]) &&
                fact_number(others[i], "pci/%s/max_width", devices.items[j]) == own_limit)
                widest = fmax(widest, fact_number(others[i], "pci/%s/width", devices.items[j]));
    }
    return widest;
}

/* A link is checked at its lower end: the device, and each switch's upstream port above it. */
static void check_links_to(const struct host_check *host, const char *name, const char *address)
{
    AUTO(string_list) path = pci_path(host->facts, address);
    bool has_real_bridges = fact_number(host->facts, "system/virtual") != 1;
    for (size_t above = 0; above + 1 < path.count && (!above || has_real_bridges); above += 2) {
        const char *end = path.items[path.count - 1 - above];
        double width = fact_number(host->facts, "pci/%s/width", end);
        double limit = pci_link_limit(host->facts, end, "width");
        if (width < limit && !has_real_bridges)
            limit = widest_like(host, end);
        if (width < limit)
            host_report(host, SEVERITY_WARNING, FINDING_PCIE_DEGRADED, FIX_LINK,
                        "the PCIe link of %s %s is x%g, and should be x%g",
                        above ? "the switch" : name, end, width, limit);
    }
}

/* An idle GPU lowers its link's speed, and an adapter does not. A transfer carries a bit a lane. */
static void check_speed(const struct host_check *host, const struct rdma_port *port)
{
    if (!port->pci || fact_number(host->facts, "system/virtual") != 0)
        return;
    double speed = fact_number(host->facts, "pci/%s/speed", port->pci);
    double limit = pci_link_limit(host->facts, port->pci, "speed");
    if (speed < limit &&
        speed * fact_number(host->facts, "pci/%s/width", port->pci) < port->gigabits)
        host_report(host, SEVERITY_WARNING, FINDING_PCIE_DEGRADED,
                    "power the host off and on; if the link stays slow, look at the slot's PCIe "
                    "generation in the BIOS",
                    "the PCIe link of the NIC %s runs at %g GT/s, too slow for its %g Gb/s, and "
                    "should run at %g",
                    port->pci, speed, port->gigabits, limit);
}

void check_pcie_links(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    double widest = 0;
    for (int gpu = 0; gpu < gpu_count(facts); gpu++)
        widest = fmax(widest, fact_number(facts, "gpu/%d/width", gpu));
    for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
        const char *address = fact_text(facts, "gpu/%d/pci", gpu);
        double width = fact_number(facts, "gpu/%d/width", gpu);
        double limit = fact_number(facts, "system/virtual") == 1
                           ? widest
                           : fact_number(facts, "gpu/%d/max_width", gpu);
        if (!address || !gpu_is_visible(facts, gpu))
            continue;
        check_links_to(host, "the GPU", address);
        /* A hypervisor can hide the link from sysfs, but not from the GPU. */
        if (!fact_text(facts, "pci/%s/width", address) && width < limit)
            host_report(host, SEVERITY_WARNING, FINDING_PCIE_DEGRADED, FIX_LINK,
                        "the PCIe link of the GPU %s is x%g, and should be x%g", address, width,
                        limit);
    }
    AUTO(rdma_ports) ports = rdma_ports_used(facts);
    for (size_t i = 0; i < ports.count; i++) {
        check_links_to(host, "the NIC", ports.items[i].pci);
        check_speed(host, &ports.items[i]);
    }
    if (host->interface)
        check_links_to(host, "the NIC", fact_text(facts, "net/%s/pci", host->interface));
}

static void check_acs(const struct host_check *host)
{
    AUTO(string_list) redirecting = bridges_redirecting(host->facts);
    AUTO(string_list) unread = bridges_unread(host->facts);
    if (redirecting.count) {
        AUTO_FREE char *list = string_list_join(&redirecting, " ");
        AUTO_FREE char *fix =
            xformat("for b in %s; do sudo setpci -s $b ECAP_ACS+6.w=0000; done # or check "
                    "--fix; to outlast a reboot, turn ACS off in the BIOS",
                    list);
        host_report(host, SEVERITY_WARNING, FINDING_ACS_ENABLED, fix,
                    "ACS on %zu PCIe switch port%s sends GPUDirect traffic through the CPU, which "
                    "is slow and can hang (%s has ACSCtl %s)",
                    redirecting.count, plural(redirecting.count), redirecting.items[0],
                    fact_text(host->facts, "pci/%s/acs", redirecting.items[0]));
    }
    if (unread.count)
        host_report(host, SEVERITY_UNKNOWN, FINDING_ACS_ENABLED,
                    "`check --fix` reads it through sudo, and asks before any change; or look for "
                    "ReqRedir+ in `sudo lspci -vvv | grep ACSCtl`",
                    "only root can read whether ACS is on in the GPUs' PCIe switches");
}

/* Its GPU reaches memory through the SMMU. Before Linux 6.11, pass-through keeps CUDA from
 * starting. */
static bool is_beside_grace(const struct facts *facts, int gpu)
{
    const char *name = fact_text_or(facts, "", "gpu/%d/name", gpu);
    return text_starts_with(name, "NVIDIA GH") || text_starts_with(name, "NVIDIA GB");
}

static void check_iommu(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    for (int gpu = 0; gpu < gpu_count(facts) && fact_number(facts, "system/virtual") == 0; gpu++) {
        const char *address = fact_text(facts, "gpu/%d/pci", gpu);
        if (!address || !fact_text(facts, "pci/%s/kind", address) || !gpu_is_visible(facts, gpu) ||
            is_beside_grace(facts, gpu))
            continue;
        const char *type = fact_text(facts, "pci/%s/iommu", address);
        if (!type)
            host_report(host, SEVERITY_UNKNOWN, FINDING_IOMMU_TRANSLATED,
                        "look for \"Default domain type\" in `sudo dmesg`",
                        "the IOMMU is on, and this kernel does not say whether it translates");
        else if (text_starts_with(type, "DMA"))
            host_report(host, SEVERITY_WARNING, FINDING_IOMMU_TRANSLATED,
                        "add iommu=pt to the kernel's command line and reboot, or turn VT-d or "
                        "AMD-Vi off in the BIOS",
                        "the IOMMU translates the GPUs' addresses (%s), which can hang or slow "
                        "peer-to-peer traffic over PCIe",
                        type);
    }
}

void check_peer_to_peer(const struct host_check *host)
{
    const char *first = fact_text(host->facts, "gpu/0/pci");
    if (!gpus_use_pcie_peers(host->facts))
        return;
    if (first && !fact_text(host->facts, "pci/%s/kind", first) &&
        fact_number(host->facts, "system/virtual") == 0)
        host_report(host, SEVERITY_UNKNOWN, FINDING_ACS_ENABLED, "check outside the sandbox",
                    "the GPUs are not in /sys/bus/pci, so ACS and the IOMMU cannot be read");
    check_acs(host);
    check_iommu(host);
}
