/* The matrix of how each GPU reaches the other GPUs and the network cards. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "hardware/rdma.h"
#include "report/overview.h"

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
    struct string_list names = fact_names(facts, "net");
    for (size_t i = 0; i < names.count; i++)
        if (fact_number(facts, "net/%s/up", names.items[i]) == 1)
            add_card(&cards, names.items[i], fact_text(facts, "net/%s/pci", names.items[i]));
    string_list_release(&names);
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
