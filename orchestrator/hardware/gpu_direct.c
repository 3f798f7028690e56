/* GPUDirect: RDMA, by the tests that each version of NCCL makes, and peer to peer over PCIe. */
#include <math.h>
#include <string.h>

#include "hardware/gpus.h"
#include "hardware/rdma.h"
#include "hardware/settings.h"

enum {
    FIRST_DRIVER_WITH_PEERMEM = 470,
    ACS_REQUEST_REDIRECT = 0x04,
    ACS_COMPLETION_REDIRECT = 0x08,
};

static bool has_peermem(const struct facts *facts, const char *name)
{
    return fact_number(facts, "peermem/%s", name) == 1;
}

/* NCCL tries the call and never looks at the version, so a backport such as RHEL 8's counts. */
static bool kernel_lacks_dmabuf(const struct facts *facts, const char *release)
{
    return strverscmp(release, "5.12") < 0 && fact_number(facts, "verbs/backported_dmabuf") != 1;
}

/* Only the GPUs that ranks may see are asked. NAN if none was. */
static double gpus_have_dmabuf(const struct facts *facts)
{
    double answer = NAN;
    for (int gpu = 0; gpu < gpu_count(facts) && isnan(answer); gpu++)
        answer = fact_number(facts, "gpu/%d/dmabuf", gpu);
    return answer;
}

static enum gpu_direct by_dmabuf(const struct facts *facts)
{
    const char *kernel = fact_text(facts, "system/kernel");
    bool knows_nccl = fact_text(facts, "nccl/version");
    double by_gpu = gpus_have_dmabuf(facts);
    if (by_gpu == 0 || (isnan(by_gpu) && fact_number(facts, "driver/open") == 0) ||
        fact_number(facts, "verbs/dmabuf") == 0 || !nccl_number(facts, "NCCL_DMABUF_ENABLE", 1) ||
        (knows_nccl && !nccl_is_at_least(facts, 2, 13, 4)) ||
        (kernel && kernel_lacks_dmabuf(facts, kernel)))
        return GPU_DIRECT_NONE;
    return by_gpu == 1 && knows_nccl && kernel ? GPU_DIRECT_DMABUF : GPU_DIRECT_UNKNOWN;
}

enum gpu_direct rdma_gpu_direct(const struct facts *facts)
{
    if (rdma_needs_plugin(facts))
        return GPU_DIRECT_UNKNOWN;
    if (has_peermem(facts, "nv_mem") ||
        (has_peermem(facts, "nv_mem_nc") && nccl_is_at_least(facts, 2, 22, 3)) ||
        (has_peermem(facts, "nvidia_peermem") && nccl_is_at_least(facts, 2, 23, 4)))
        return GPU_DIRECT_PEERMEM;
    if (!fact_text(facts, "nccl/version") &&
        (has_peermem(facts, "nv_mem_nc") || has_peermem(facts, "nvidia_peermem")))
        return GPU_DIRECT_UNKNOWN;
    return by_dmabuf(facts);
}

bool rdma_awaits_dmabuf_test(const struct facts *facts)
{
    return fact_number(facts, "driver/open") == 1 && fact_number(facts, "driver/cuda") >= 11.7 &&
           fact_text(facts, "nccl/version") && isnan(gpus_have_dmabuf(facts));
}

bool gpu_is_geforce(const struct facts *facts)
{
    return strstr(fact_text_or(facts, "", "gpu/0/name"), "GeForce");
}

/* A guest's distances may be a topology file's, which we do not read. */
static bool goes_direct(const struct facts *facts, int gpu, const struct rdma_port *port)
{
    enum pci_distance distance =
        pci_distance(facts, fact_text(facts, "gpu/%d/pci", gpu), port->pci);
    return !gpu_is_geforce(facts) && !gpu_is_gb10(facts) &&
           (distance <= PCI_PXB || distance == PCI_UNKNOWN || gpu_is_coherent(facts, gpu) ||
            fact_text(facts, "env/NCCL_NET_GDR_LEVEL") || fact_text(facts, "topology/devices") ||
            fact_number(facts, "system/virtual") == 1);
}

bool rdma_would_go_direct(const struct facts *facts)
{
    AUTO(rdma_ports) ports = rdma_ports_used(facts);
    for (size_t i = 0; i < ports.count; i++)
        for (int gpu = 0; gpu == 0 || gpu < gpu_count(facts); gpu++)
            if (goes_direct(facts, gpu, &ports.items[i]))
                return true;
    return false;
}

const char *rdma_wanted_peermem(const struct facts *facts)
{
    if (!facts->has_gpu || !rdma_would_go_direct(facts) ||
        rdma_gpu_direct(facts) != GPU_DIRECT_NONE || has_peermem(facts, "nv_mem_nc") ||
        has_peermem(facts, "nvidia_peermem"))
        return NULL;
    return fact_number(facts, "driver/version") < FIRST_DRIVER_WITH_PEERMEM ? "nv_peer_mem"
                                                                            : "nvidia_peermem";
}

/* Two devices whose traffic NCCL sends over PCIe. */
typedef void pair_f(const struct facts *facts, const char *one, const char *other, void *context);

/* Without P2P, as between GeForce cards, it goes through the host's memory. */
static bool are_pcie_peers(const struct facts *facts, int gpu, int peer)
{
    const char *way = fact_text(facts, "gpu/%d/peer/%d", gpu, peer);
    return way ? strcmp(way, "p2p") == 0 : !gpu_is_geforce(facts);
}

/* A Grace's GPU goes through its CPU, needs the IOMMU, and with ConnectX-8 some of ACS's bits. */
static void for_each_pair(const struct facts *facts, pair_f *visit, void *context)
{
    AUTO(rdma_ports) ports = rdma_ports_used(facts);
    for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
        const char *address = fact_text(facts, "gpu/%d/pci", gpu);
        if (!gpu_is_visible(facts, gpu) || gpu_is_coherent(facts, gpu))
            continue;
        for (int peer = gpu + 1; peer < gpu_count(facts); peer++)
            if (are_pcie_peers(facts, gpu, peer) && gpu_is_visible(facts, peer))
                visit(facts, address, fact_text(facts, "gpu/%d/pci", peer), context);
        for (size_t i = 0; i < ports.count; i++)
            if (goes_direct(facts, gpu, &ports.items[i]))
                visit(facts, address, ports.items[i].pci, context);
    }
}

static void note_pair(UNUSED const struct facts *facts, UNUSED const char *one,
                      UNUSED const char *other, void *context)
{
    *(bool *)context = true;
}

bool gpus_use_pcie_peers(const struct facts *facts)
{
    bool has_pairs = false;
    for_each_pair(facts, note_pair, &has_pairs);
    return has_pairs;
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
    AUTO(string_list) bridges = bridges_between_peers(facts);
    for (size_t i = 0; i < bridges.count && fact_number(facts, "system/virtual") == 0; i++)
        if (test(fact_text(facts, "pci/%s/acs", bridges.items[i])))
            string_list_add(&chosen, bridges.items[i]);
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
