/* Which of NCCL's transports a host offers, and how its GPUs reach each other and the NICs. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks/checks.h"
#include "hardware/gpus.h"
#include "hardware/rdma.h"
#include "hardware/settings.h"
#include "report/overview.h"

static enum availability no(struct buffer *detail, const char *why)
{
    buffer_append_text(detail, why);
    return AVAILABLE_NO;
}

static enum availability between_gpus(const struct facts *facts, bool needs_nvlink,
                                      struct buffer *detail)
{
    size_t count = (size_t)(gpu_count(facts) ? gpu_count(facts) : facts->usable_gpus);
    size_t joined = 0;
    if (count < 2)
        return no(detail, count ? "one GPU" : "no GPU");
    for (size_t one = 0; one < count; one++)
        for (size_t other = one + 1; other < count; other++) {
            const char *way = fact_text(facts, "gpu/%zu/peer/%zu", one, other);
            if (!way)
                return AVAILABLE_UNKNOWN;
            joined += strcmp(way, "nvlink") == 0 || (!needs_nvlink && strcmp(way, "p2p") == 0);
        }
    size_t pairs = count * (count - 1) / 2;
    if (!joined)
        return AVAILABLE_NO;
    if (nccl_number(facts, "NCCL_P2P_DISABLE", 0))
        return no(detail, "turned off by NCCL_P2P_DISABLE");
    if (joined == pairs)
        buffer_append_text(detail, "between all GPUs");
    else
        buffer_printf(detail, "for %zu of %zu pairs of GPUs", joined, pairs);
    return AVAILABLE_YES;
}

static enum availability has_nvlink(const struct facts *facts, struct buffer *detail)
{
    enum availability answer = between_gpus(facts, true, detail);
    double rate = INFINITY;
    for (size_t i = 0; fact_text(facts, "gpu/%zu/nvlink_rate", i); i++)
        rate = fmin(rate, fact_number(facts, "gpu/%zu/nvlink_rate", i));
    if (answer == AVAILABLE_YES && isfinite(rate))
        buffer_printf(detail, ", %.0f GB/s each way", rate);
    if (answer == AVAILABLE_YES && fact_number(facts, "nvswitch/count") > 0)
        buffer_append_text(detail, ", through NVSwitch");
    return answer;
}

static enum availability has_p2p(const struct facts *facts, struct buffer *detail)
{
    return between_gpus(facts, false, detail);
}

struct size_text overview_shm(const struct facts *facts)
{
    double bytes = fact_number(facts, "shm/size");
    struct size_text size = {""};
    /* Equal hosts differ by a few pages of memory, and so in the half of it that /dev/shm gets. */
    if (bytes >= 10.0 * (1 << 30))
        snprintf(size.text, sizeof(size.text), "%.0f GiB", bytes / (1 << 30));
    else if (bytes >= 0)
        size = size_to_text((uint64_t)bytes);
    return size;
}

static enum availability has_shm(const struct facts *facts, struct buffer *detail)
{
    struct size_text size = overview_shm(facts);
    if (nccl_number(facts, "NCCL_SHM_DISABLE", 0))
        return no(detail, "turned off by NCCL_SHM_DISABLE");
    if (fact_number(facts, "shm/writable") == 0)
        return no(detail, "/dev/shm is not writable");
    if (!*size.text)
        return AVAILABLE_UNKNOWN;
    buffer_printf(detail, "%s in /dev/shm", size.text);
    return AVAILABLE_YES;
}

static enum availability has_rdma(const struct facts *facts, struct buffer *detail)
{
    char *summary = rdma_summary(facts);
    AUTO_FREE char *text = summary ? summary : rdma_why_unused(facts);
    enum availability answer = summary ? AVAILABLE_YES : AVAILABLE_NO;
    buffer_append_text(detail, text);
    return answer;
}

static enum availability has_gpu_direct(const struct facts *facts, struct buffer *detail)
{
    if (!facts->has_gpu || !host_uses_rdma(facts))
        return no(detail, facts->has_gpu ? "no RDMA" : "no GPU");
    enum gpu_direct way = rdma_gpu_direct(facts);
    if (way == GPU_DIRECT_UNKNOWN) {
        if (rdma_needs_plugin(facts))
            buffer_append_text(detail, "the network plug-in decides");
        else if (rdma_awaits_dmabuf_test(facts))
            buffer_append_text(detail, "probably by DMA-BUF; `check` asks the driver");
        return AVAILABLE_UNKNOWN;
    }
    if (way == GPU_DIRECT_NONE)
        return no(detail, "this NCCL finds neither peermem nor DMA-BUF");
    buffer_append_text(detail, way == GPU_DIRECT_PEERMEM ? "by peermem" : "by DMA-BUF");
    return AVAILABLE_YES;
}

const struct overview_transport overview_transports[] = {
    {"nvlink", "NVLink", has_nvlink},
    {"p2p", "P2P", has_p2p},
    {"shm", "SHM", has_shm},
    {"ib", "IB", has_rdma},
    {"gpudirect", "GPUDirect", has_gpu_direct},
};

const size_t overview_transport_count = COUNT_OF(overview_transports);

enum {
    MAX_SHOWN = 32
};

struct cards {
    struct string_list names;
    struct string_list addresses;
};

static void add_card(struct cards *cards, const char *name, const char *address)
{
    if (!address || cards->names.count == MAX_SHOWN || string_list_contains(&cards->names, name))
        return;
    string_list_add(&cards->names, name);
    string_list_add(&cards->addresses, address);
}

/* The active RDMA adapters, or without any, the interfaces that are up. */
static struct cards cards_of(const struct facts *facts)
{
    struct cards cards = {0};
    struct rdma_ports ports = rdma_ports_all(facts);
    for (size_t i = 0; i < ports.count; i++)
        if (ports.items[i].is_active)
            add_card(&cards, ports.items[i].device, ports.items[i].pci);
    free(ports.items);
    if (cards.names.count)
        return cards;
    AUTO(string_list) names = fact_names(facts, "net");
    for (size_t i = 0; i < names.count; i++)
        if (fact_number(facts, "net/%s/up", names.items[i]) == 1)
            add_card(&cards, names.items[i], fact_text(facts, "net/%s/pci", names.items[i]));
    return cards;
}

static void append_row(struct buffer *text, const struct facts *facts, size_t gpu, size_t gpus,
                       const struct cards *cards)
{
    const char *address = fact_text(facts, "gpu/%zu/pci", gpu);
    buffer_printf(text, "\nGPU%-2zu", gpu);
    for (size_t other = 0; other < gpus; other++) {
        bool has_nvlink = fact_is(facts, "nvlink", "gpu/%zu/peer/%zu", gpu, other);
        const char *distance =
            pci_distance_name(pci_distance(facts, address, fact_text(facts, "gpu/%zu/pci", other)));
        buffer_printf(text, " %*s", other < 10 ? 4 : 5,
                      other == gpu ? "X"
                      : has_nvlink ? "NV"
                                   : distance);
    }
    for (size_t i = 0; i < cards->names.count; i++)
        buffer_printf(text, " %*s", (int)fmax(4, (double)strlen(cards->names.items[i])),
                      pci_distance_name(pci_distance(facts, address, cards->addresses.items[i])));
    double node = address ? fact_number(facts, "pci/%s/numa", address) : -1;
    if (node >= 0)
        buffer_printf(text, " %4.0f", node);
    else
        buffer_printf(text, " %4s", "-");
}

char *overview_topology(const struct facts *facts)
{
    struct cards cards = cards_of(facts);
    struct buffer text = {0};
    size_t gpus = 0;
    while (gpus < MAX_SHOWN && fact_text(facts, "gpu/%zu/pci", gpus))
        gpus++;
    if (gpus && gpus + cards.names.count > 1) {
        buffer_printf(&text, "%5s", "");
        for (size_t gpu = 0; gpu < gpus; gpu++)
            buffer_printf(&text, " GPU%zu", gpu);
        for (size_t i = 0; i < cards.names.count; i++)
            buffer_printf(&text, " %4s", cards.names.items[i]);
        buffer_append_text(&text, " NUMA");
        for (size_t gpu = 0; gpu < gpus; gpu++)
            append_row(&text, facts, gpu, gpus, &cards);
    }
    string_list_release(&cards.names);
    string_list_release(&cards.addresses);
    return text.data;
}
