/* ACS and the IOMMU, which keep PCIe devices from talking to each other directly. */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "hardware/rdma.h"
#include "rules.h"

enum {
    ACS_REQUEST_REDIRECT = 0x04,
    ACS_COMPLETION_REDIRECT = 0x08,
};

/* Two devices whose traffic NCCL sends over PCIe. */
typedef void pair_f(const struct facts *facts, const char *one, const char *other, void *context);

static void for_each_pair(const struct facts *facts, pair_f *visit, void *context)
{
    struct rdma_ports ports = rdma_ports_used(facts);
    for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
        const char *address = fact_text(facts, "gpu/%d/pci", gpu);
        if (!gpu_is_visible(facts, gpu))
            continue;
        for (int peer = gpu + 1; peer < gpu_count(facts); peer++)
            if (!fact_is(facts, "nvlink", "gpu/%d/peer/%d", gpu, peer) &&
                gpu_is_visible(facts, peer))
                visit(facts, address, fact_text(facts, "gpu/%d/pci", peer), context);
        for (size_t i = 0; i < ports.count; i++)
            visit(facts, address, ports.items[i].pci, context);
    }
    free(ports.items);
}

static void note_pair(UNUSED const struct facts *facts, UNUSED const char *one,
                      UNUSED const char *other, void *context)
{
    *(bool *)context = true;
}

/* It goes into commands that root runs, and a host has said it. */
static bool is_address(const char *text)
{
    return strlen(text) <= 16 && strchr(text, ':') && !text[strspn(text, "0123456789abcdef:.")];
}

/* Traffic between root ports passes the CPU whatever ACS says. */
static void add_bridges(const struct facts *facts, const char *one, const char *other,
                        void *context)
{
    struct string_list *bridges = context;
    struct string_list paths[] = {pci_path(facts, one), pci_path(facts, other)};
    size_t shared = pci_paths_share(&paths[0], &paths[1]);
    for (struct string_list *path = paths; path < paths + COUNT_OF(paths); path++) {
        for (size_t i = shared; shared > 1 && i + 1 < path->count; i++)
            if (is_address(path->items[i]) && !string_list_contains(bridges, path->items[i]))
                string_list_add(bridges, path->items[i]);
        string_list_release(path);
    }
}

/* The switch ports that traffic from a GPU to another, or to an RDMA NIC, turns around behind. */
static struct string_list bridges_between_peers(const struct facts *facts)
{
    struct string_list bridges = {0};
    for_each_pair(facts, add_bridges, &bridges);
    string_list_sort(&bridges);
    return bridges;
}

/* A guest needs ACS, and its bridges are the hypervisor's fiction. */
static struct string_list bridges_where(const struct facts *facts, bool (*test)(const char *acs))
{
    struct string_list chosen = {0};
    struct string_list bridges = bridges_between_peers(facts);
    for (size_t i = 0; i < bridges.count && fact_number(facts, "system/virtual") == 0; i++)
        if (test(fact_text(facts, "pci/%s/acs", bridges.items[i])))
            string_list_add(&chosen, bridges.items[i]);
    string_list_release(&bridges);
    return chosen;
}

static bool redirects(const char *acs)
{
    return acs && strtoul(acs, NULL, 16) & (ACS_REQUEST_REDIRECT | ACS_COMPLETION_REDIRECT);
}

static bool is_unread(const char *acs)
{
    return !acs;
}

struct string_list bridges_redirecting(const struct facts *facts)
{
    return bridges_where(facts, redirects);
}

struct string_list bridges_unread(const struct facts *facts)
{
    return bridges_where(facts, is_unread);
}

static void judge_acs(const struct subject *subject)
{
    struct string_list redirecting = bridges_redirecting(subject->facts);
    struct string_list unread = bridges_unread(subject->facts);
    if (redirecting.count) {
        char *list = string_list_join(&redirecting, " ");
        char *fix = xformat("for b in %s; do sudo setpci -s $b ECAP_ACS+6.w=0000; done # or check "
                            "--fix; to outlast a reboot, turn ACS off in the BIOS",
                            list);
        subject_report(subject, SEVERITY_WARNING, FINDING_ACS_ENABLED, fix,
                       "ACS on %zu PCIe switch port%s sends GPUDirect traffic round through the "
                       "CPU, which is slow and can hang (%s has ACSCtl %s)",
                       redirecting.count, plural(redirecting.count), redirecting.items[0],
                       fact_text(subject->facts, "pci/%s/acs", redirecting.items[0]));
        free(fix);
        free(list);
    }
    if (unread.count)
        subject_report(subject, SEVERITY_UNKNOWN, FINDING_ACS_ENABLED,
                       "check --fix reads it through sudo, and asks before any change; or look for "
                       "ReqRedir+ in `sudo lspci -vvv | grep ACSCtl`",
                       "only root can read whether ACS is on in the GPUs' PCIe switches");
    string_list_release(&unread);
    string_list_release(&redirecting);
}

/* Its GPU reaches memory through the SMMU. Before Linux 6.11, pass-through keeps CUDA from
 * starting. */
static bool is_beside_grace(const struct facts *facts, int gpu)
{
    const char *name = fact_text_or(facts, "", "gpu/%d/name", gpu);
    return text_starts_with(name, "NVIDIA GH") || text_starts_with(name, "NVIDIA GB");
}

static void judge_iommu(const struct subject *subject)
{
    const struct facts *facts = subject->facts;
    for (int gpu = 0; gpu < gpu_count(facts) && fact_number(facts, "system/virtual") == 0; gpu++) {
        const char *address = fact_text(facts, "gpu/%d/pci", gpu);
        if (!address || !fact_text(facts, "pci/%s/kind", address) || !gpu_is_visible(facts, gpu) ||
            is_beside_grace(facts, gpu))
            continue;
        const char *type = fact_text(facts, "pci/%s/iommu", address);
        if (!type)
            subject_report(subject, SEVERITY_UNKNOWN, FINDING_IOMMU_TRANSLATED,
                           "look for \"Default domain type\" in `sudo dmesg`",
                           "the IOMMU is on, and this kernel does not say whether it translates");
        else if (text_starts_with(type, "DMA"))
            subject_report(subject, SEVERITY_WARNING, FINDING_IOMMU_TRANSLATED,
                           "add iommu=pt to the kernel's command line and reboot, or turn VT-d or "
                           "AMD-Vi off in the BIOS",
                           "the IOMMU translates the GPUs' addresses (%s), which can hang or slow "
                           "peer-to-peer traffic over PCIe",
                           type);
    }
}

void judge_peer_to_peer(const struct subject *subject)
{
    const char *first = fact_text(subject->facts, "gpu/0/pci");
    bool has_pairs = false;
    for_each_pair(subject->facts, note_pair, &has_pairs);
    if (!has_pairs)
        return;
    if (first && !fact_text(subject->facts, "pci/%s/kind", first) &&
        fact_number(subject->facts, "system/virtual") == 0)
        subject_report(subject, SEVERITY_UNKNOWN, FINDING_ACS_ENABLED, "check outside the sandbox",
                       "the GPUs are not in /sys/bus/pci, so ACS and the IOMMU cannot be read");
    judge_acs(subject);
    judge_iommu(subject);
}
