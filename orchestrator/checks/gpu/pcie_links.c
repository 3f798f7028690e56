/* PCIe links that carry less than they should. */
#include <math.h>
#include <stdlib.h>

#include "hardware/rdma.h"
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

/* A link is judged at its lower end: the device, and each switch's upstream port above it. */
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
