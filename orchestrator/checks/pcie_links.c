/* PCIe links that carry less than they should. */
#include <math.h>

#include "machine_rules.h"

#define FIX_NARROW "power the host off and on; if the link stays narrow, have the card reseated"
#define FIX_SLOW                                                                                   \
    "power the host off and on; if the link stays slow, look at the slot's PCIe generation in "    \
    "the BIOS, and have the card reseated"

enum {
    LOADED_PERCENT = 50,
    CRIPPLED = 8, /* a link that carries this many times less than it should is an error */
};

/* In GT/s and lanes. Each is NAN where it is unknown, or says nothing. */
struct link {
    double speed;
    double width;
};

static bool is_guest(const struct facts *facts)
{
    return fact_number(facts, "system/virtual") == 1;
}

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

static struct link link_above(const struct facts *facts, const char *address)
{
    return (struct link){is_guest(facts) ? NAN : fact_number(facts, "pci/%s/speed", address),
                         fact_number(facts, "pci/%s/width", address)};
}

static struct link limit_above(const struct host_check *host, const char *address)
{
    struct link limit = {pci_link_limit(host->facts, address, "speed"),
                         pci_link_limit(host->facts, address, "width")};
    if (is_guest(host->facts) && link_above(host->facts, address).width < limit.width)
        limit.width = widest_like(host, address);
    return limit;
}

/* `if_crippled` is the severity that the device's users call for. */
static void check_link(const struct host_check *host, const char *name, const char *address,
                       struct link link, struct link limit, enum severity if_crippled)
{
    double narrowing = link.width < limit.width ? limit.width / link.width : 1;
    double slowing = link.speed < limit.speed
                         ? pci_link_bandwidth(limit.speed, 1) / pci_link_bandwidth(link.speed, 1)
                         : 1;
    enum severity severity = narrowing * slowing >= CRIPPLED ? if_crippled : SEVERITY_WARNING;
    if (narrowing > 1)
        host_report(
            host, severity, FINDING_PCIE_DEGRADED,
            fix_by_hand(host->facts, gpu_is_gb10(host->facts)
                                         ? "unplug the host for a minute; if the link stays "
                                           "narrow, update its firmware or have it repaired"
                                         : FIX_NARROW),
            "the PCIe link of %s %s is x%g, and should be x%g", name, address, link.width,
            limit.width);
    if (slowing > 1)
        host_report(host, severity, FINDING_PCIE_DEGRADED, fix_by_hand(host->facts, FIX_SLOW),
                    "the PCIe link of %s %s runs at %g GT/s, and should run at %g", name, address,
                    link.speed, limit.speed);
}

/* A link is checked at its lower end, which for a switch is its upstream port. */
static void check_switches_above(const struct host_check *host, const char *address,
                                 enum severity if_crippled, struct string_list *seen)
{
    AUTO(string_list) path = pci_path(host->facts, address);
    for (size_t above = 2; above + 1 < path.count && !is_guest(host->facts); above += 2) {
        const char *end = path.items[path.count - 1 - above];
        if (string_list_contains(seen, end))
            continue;
        string_list_add(seen, end);
        check_link(host, "the switch", end, link_above(host->facts, end), limit_above(host, end),
                   if_crippled);
    }
}

static double speed_of(double generation)
{
    return generation <= 2 ? 2.5 * generation : exp2(generation);
}

/* While our test or another job kept it busy. */
static struct link link_under_load(const struct facts *facts, int gpu)
{
    const char *address = fact_text_or(facts, "", "gpu/%d/pci", gpu);
    for (int ordinal = 0; ordinal < facts->usable_gpus; ordinal++)
        if (fact_is(facts, address, "probe/exercise/%d/pci", ordinal) &&
            fact_text(facts, "probe/exercise/%d/generation", ordinal))
            return (struct link){
                speed_of(fact_number(facts, "probe/exercise/%d/generation", ordinal)),
                fact_number(facts, "probe/exercise/%d/width", ordinal)};
    if (fact_number(facts, "gpu/%d/utilization", gpu) >= LOADED_PERCENT)
        return (struct link){speed_of(fact_number(facts, "gpu/%d/generation", gpu)),
                             fact_number(facts, "gpu/%d/width", gpu)};
    return (struct link){NAN, NAN};
}

/* An idle GPU slows its link to save power, and may then narrow it too. */
static struct link link_of_gpu(const struct facts *facts, int gpu)
{
    const char *address = fact_text_or(facts, "", "gpu/%d/pci", gpu);
    struct link link = link_under_load(facts, gpu);
    struct link seen = link_above(facts, address);
    bool is_dozing = isnan(link.speed) && (seen.speed == speed_of(1) ||
                                           fact_number(facts, "gpu/%d/generation", gpu) == 1);
    /* A hypervisor can hide the link from sysfs, but not from the GPU. */
    if (isnan(link.width) && !is_dozing)
        link.width = isnan(seen.width) ? fact_number(facts, "gpu/%d/width", gpu) : seen.width;
    return link;
}

/* A guest has only its other GPUs to go by, and that no cloud has a slot slower than Gen3. */
static struct link limit_of_gpu(const struct host_check *host, int gpu, struct link best)
{
    const struct facts *facts = host->facts;
    const char *address = fact_text_or(facts, "", "gpu/%d/pci", gpu);
    struct link limit = limit_above(host, address);
    struct link own = {speed_of(fact_number(facts, "gpu/%d/max_generation", gpu)),
                       fact_number(facts, "gpu/%d/max_width", gpu)};
    if (!is_guest(facts))
        return (struct link){fmin(limit.speed, own.speed), fmin(limit.width, own.width)};
    bool bus_shows_it = link_above(facts, address).width < limit.width;
    return (struct link){fmin(own.speed, fmax(best.speed, speed_of(3))),
                         bus_shows_it ? limit.width : best.width};
}

static void check_gpu_links(const struct host_check *host, struct string_list *seen)
{
    const struct facts *facts = host->facts;
    struct link best = {NAN, NAN};
    for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
        struct link link = link_of_gpu(facts, gpu);
        best = (struct link){fmax(best.speed, link.speed), fmax(best.width, link.width)};
    }
    for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
        const char *address = fact_text(facts, "gpu/%d/pci", gpu);
        if (!address || !gpu_is_visible(facts, gpu) || gpu_is_coherent(facts, gpu))
            continue;
        enum severity severity = if_gpu_is_taken(host, gpu);
        check_link(host, "the GPU", address, link_of_gpu(facts, gpu), limit_of_gpu(host, gpu, best),
                   severity);
        check_switches_above(host, address, severity, seen);
    }
}

/* An adapter keeps its speed when idle, which matters where the port needs more than it leaves. */
static void check_nic(const struct host_check *host, const char *address, double gigabits,
                      enum severity if_crippled, struct string_list *seen)
{
    if (!address)
        return;
    struct link link = link_above(host->facts, address);
    if (!(link.speed * link.width < gigabits))
        link.speed = NAN;
    check_link(host, "the NIC", address, link, limit_above(host, address), if_crippled);
    check_switches_above(host, address, if_crippled, seen);
}

void check_pcie_links(const struct host_check *host)
{
    AUTO(string_list) seen = {0};
    check_gpu_links(host, &seen);
    AUTO(rdma_ports) ports = rdma_ports_used(host->facts);
    for (size_t i = 0; i < ports.count; i++)
        check_nic(host, ports.items[i].pci, ports.items[i].gigabits, if_nccl_joins_others(host),
                  &seen);
    if (host->interface)
        check_nic(host, fact_text(host->facts, "net/%s/pci", host->interface), 0, SEVERITY_WARNING,
                  &seen);
}
