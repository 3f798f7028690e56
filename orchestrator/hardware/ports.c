/* Which RDMA ports NCCL would use. */
#include "hardware/ports.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/hostlist.h"
#include "common/probe.h"
#include "common/text.h"
#include "hardware/gpus.h"
#include "hardware/peers.h"
#include "hardware/settings.h"
#include "model/host_groups.h"

enum {
    MAX_PORTS = 256
};

const char *rdma_port_fact(const struct facts *facts, const struct rdma_port *port,
                           const char *name)
{
    return fact_text(facts, "rdma/%s/port/%d/%s", port->device, port->number, name);
}

static bool port_fact_is(const struct facts *facts, const struct rdma_port *port, const char *name,
                         const char *value)
{
    return fact_is(facts, value, "rdma/%s/port/%d/%s", port->device, port->number, name);
}

/*
 * On the HGX B200 and B300 these look like four InfiniBand ports. A board that we do not know still
 * shows by its link: no card for a fabric has four ports on two lanes.
 */
static bool manages_nvswitches(const struct facts *facts, const struct rdma_port *port)
{
    const char *pci = port->pci ? port->pci : "";
    return fact_is(facts, "MT_0000001121", "rdma/%s/board", port->device) ||
           fact_is(facts, "NVD0000000079", "rdma/%s/board", port->device) ||
           (port->layer == LINK_INFINIBAND && fact_number(facts, "pci/%s/width", pci) == 2 &&
            fact_text(facts, "pci/%.*s.3/kind", (int)strcspn(pci, "."), pci));
}

static void add_port(const struct facts *facts, const char *device, const char *number_text,
                     struct rdma_ports *ports)
{
    uint64_t number;
    if (ports->count == MAX_PORTS || !text_to_number(number_text, 255, &number) ||
        strlen(device) >= sizeof(ports->items->device))
        return;
    struct rdma_port *port = APPEND(ports->items, ports->count);
    snprintf(port->device, sizeof(port->device), "%s", device);
    port->number = (int)number;
    port->layer = port_fact_is(facts, port, "link_layer", "InfiniBand") ? LINK_INFINIBAND
                  : port_fact_is(facts, port, "link_layer", "Ethernet") ? LINK_ROCE
                                                                        : LINK_OTHER;
    port->is_active = port_fact_is(facts, port, "state", "ACTIVE");
    port->gigabits = fmax(0, fact_number(facts, "rdma/%s/port/%s/rate", device, number_text));
    port->pci = fact_text(facts, "rdma/%s/pci", device);
    port->netdev = rdma_port_fact(facts, port, "netdev");
    port->is_internal = manages_nvswitches(facts, port);
}

static int compare_ports(const void *left, const void *right)
{
    const struct rdma_port *one = left;
    const struct rdma_port *other = right;
    int order = strverscmp(one->device, other->device);
    return order ? order : one->number - other->number;
}

void ports_sort(struct rdma_ports *ports)
{
    if (ports->count)
        qsort(ports->items, ports->count, sizeof(*ports->items), compare_ports);
}

struct rdma_ports rdma_ports_all(const struct facts *facts)
{
    struct rdma_ports ports = {0};
    AUTO(string_list) devices = fact_names(facts, "rdma");
    for (size_t i = 0; i < devices.count; i++) {
        AUTO(string_list) numbers = fact_names(facts, "rdma/%s/port", devices.items[i]);
        for (size_t j = 0; j < numbers.count; j++)
            add_port(facts, devices.items[i], numbers.items[j], &ports);
    }
    ports_sort(&ports);
    return ports;
}

void rdma_ports_release(struct rdma_ports *ports)
{
    free(ports->items);
}

struct rdma_ports ports_where(const struct facts *facts, port_test_f *test)
{
    struct rdma_ports ports = rdma_ports_all(facts);
    size_t kept = 0;
    for (size_t i = 0; i < ports.count; i++)
        if (test(facts, &ports.items[i]))
            ports.items[kept++] = ports.items[i];
    ports.count = kept;
    return ports;
}

static bool any_port(const struct facts *facts, port_test_f *test)
{
    AUTO(rdma_ports) ports = ports_where(facts, test);
    return ports.count > 0;
}

struct port_name port_name(const struct rdma_port *port)
{
    struct port_name name;
    snprintf(name.text, sizeof(name.text), "%s:%d", port->device, port->number);
    return name;
}

double ports_gigabits(const struct rdma_ports *ports)
{
    double sum = 0;
    for (size_t i = 0; i < ports->count; i++)
        sum += ports->items[i].gigabits;
    return sum;
}

bool ports_contain(const struct rdma_ports *ports, const struct rdma_port *port)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].number == port->number &&
            strcmp(ports->items[i].device, port->device) == 0)
            return true;
    return false;
}

bool port_is_listed(const struct rdma_port *port, const char *list)
{
    return nccl_list_takes(list, port->device, port->number);
}

struct rdma_ports ports_listed(const struct rdma_ports *ports, const char *list)
{
    struct rdma_ports listed = {0};
    for (size_t i = 0; i < ports->count; i++)
        if (port_is_listed(&ports->items[i], list))
            *APPEND(listed.items, listed.count) = ports->items[i];
    return listed;
}

char *ports_list(const struct rdma_ports *ports)
{
    struct buffer list = {0};
    for (size_t i = 0; i < ports->count; i++)
        buffer_printf(&list, "%c%s:%d", i ? ',' : '=', ports->items[i].device,
                      ports->items[i].number);
    return buffer_take(&list);
}

char *rdma_rates_of(const struct rdma_ports *ports)
{
    AUTO(host_groups) rates = {0};
    struct buffer text = {0};
    for (size_t i = 0; i < ports->count; i++)
        host_groups_adopt(&rates, xformat("%g", ports->items[i].gigabits), "");
    for (size_t i = 0; i < rates.count; i++)
        buffer_printf(&text, "%s%zu × %s Gb/s", i ? " + " : "", rates.groups[i].hosts.count,
                      rates.groups[i].value);
    return buffer_take(&text);
}

static bool is_selected(const struct facts *facts, const struct rdma_port *port)
{
    const char *list = fact_text(facts, "env/NCCL_IB_HCA");
    return port->is_active &&
           port_is_listed(port, list ? list : fact_text(facts, FACT_CHOSEN_HCAS));
}

struct rdma_ports rdma_ports_selected(const struct facts *facts)
{
    return ports_where(facts, is_selected);
}

static bool is_for_plugin(UNUSED const struct facts *facts, const struct rdma_port *port)
{
    return port->is_active && port->layer == LINK_OTHER;
}

bool rdma_needs_plugin(const struct facts *facts)
{
    return any_port(facts, is_for_plugin);
}

const char *rdma_disabled_by(const struct facts *facts)
{
    if (nccl_number(facts, "NCCL_IB_DISABLE", 0) && !rdma_needs_plugin(facts))
        return "NCCL_IB_DISABLE";
    return strcasecmp(fact_text_or(facts, "", "env/NCCL_NET"), "Socket") == 0 ? "NCCL_NET" : NULL;
}

/* Until libibverbs has been asked, it has the benefit of the doubt. */
static bool lacks_provider(const struct facts *facts, const struct rdma_port *port)
{
    return fact_is(facts, PROBE_NO_LIBRARY, "verbs/ask/outcome") ||
           (fact_is(facts, PROBE_DONE, "verbs/ask/outcome") &&
            !fact_is(facts, "", "verbs/ask/device/%s", port->device));
}

enum rdma_obstacle port_obstacle(const struct facts *facts, const struct rdma_port *port)
{
    const char *plugin = fact_text_or(facts, "none", "nccl/plugin");
    if (fact_is(facts, "", "verbs/library"))
        return RDMA_NO_LIBRARY;
    if (fact_number(facts, "rdma/%s/openable", port->device) == 0)
        return RDMA_NO_DEVICE_FILE;
    if (lacks_provider(facts, port))
        return RDMA_NO_PROVIDER;
    return port->layer == LINK_OTHER && strcmp(plugin, "none") == 0 ? RDMA_NO_PLUGIN : RDMA_CLEAR;
}

static bool is_used(const struct facts *facts, const struct rdma_port *port)
{
    return is_selected(facts, port) && port_obstacle(facts, port) == RDMA_CLEAR &&
           !rdma_disabled_by(facts);
}

struct rdma_ports rdma_ports_used(const struct facts *facts)
{
    return ports_where(facts, is_used);
}

bool host_uses_rdma(const struct facts *facts)
{
    return any_port(facts, is_used);
}

static enum pci_distance port_distance(const struct facts *facts, const struct rdma_port *port,
                                       int gpu)
{
    return pci_distance(facts, fact_text(facts, "gpu/%d/pci", gpu), port->pci);
}

const struct rdma_port *rdma_nearest_port(const struct facts *facts, const struct rdma_ports *ports,
                                          size_t gpu)
{
    const struct rdma_port *nearest[MAX_PORTS];
    size_t count = 0;
    enum pci_distance closest = PCI_UNKNOWN;
    for (size_t i = 0; i < ports->count && i < MAX_PORTS; i++) {
        enum pci_distance distance = port_distance(facts, &ports->items[i], (int)gpu);
        if (distance < closest) {
            closest = distance;
            count = 0;
        }
        if (distance == closest)
            nearest[count++] = &ports->items[i];
    }
    return count ? nearest[gpu % count] : NULL;
}

void ports_keep_serving(const struct facts *facts, struct rdma_ports *ports, size_t ranks)
{
    if (!ranks || !ports->count)
        return;
    bool serves[MAX_PORTS] = {0};
    for (size_t rank = 0; rank < ranks; rank++) {
        int gpu = gpu_of_rank(facts, rank);
        enum pci_distance closest =
            port_distance(facts, rdma_nearest_port(facts, ports, (size_t)gpu), gpu);
        for (size_t i = 0; i < ports->count; i++)
            serves[i] |= port_distance(facts, &ports->items[i], gpu) == closest;
    }
    size_t kept = 0;
    for (size_t i = 0; i < ports->count; i++)
        if (serves[i])
            ports->items[kept++] = ports->items[i];
    ports->count = kept;
}

struct rdma_ports rdma_ports_serving(const struct facts *facts, size_t ranks)
{
    struct rdma_ports ports = rdma_ports_used(facts);
    ports_keep_serving(facts, &ports, ranks);
    return ports;
}

const char *link_layer_name(enum link_layer layer)
{
    static const char *const names[] = {"InfiniBand", "RoCE", "RDMA"};
    return names[layer];
}

char *rdma_summary(const struct facts *facts)
{
    AUTO(rdma_ports) ports = rdma_ports_used(facts);
    AUTO(string_list) devices = {0};
    struct buffer text = {0};
    for (size_t i = 0; i < ports.count; i++)
        if (!string_list_contains(&devices, ports.items[i].device))
            string_list_add(&devices, ports.items[i].device);
    AUTO_FREE char *names = hostlist_fold(&devices);
    AUTO_FREE char *rates = rdma_rates_of(&ports);
    if (ports.count)
        buffer_printf(&text, "%s %s (%s%s)", rates, link_layer_name(ports.items->layer), names,
                      fact_text(facts, "env/NCCL_IB_HCA") ? ", by NCCL_IB_HCA" : "");
    if (ports.count && fact_text(facts, FACT_CHOSEN_GID))
        buffer_printf(&text, ", GID index %s", fact_text(facts, FACT_CHOSEN_GID));
    if (ports.count && fact_text(facts, FACT_CHOSEN_ROUTING))
        buffer_append_text(&text, ", cabled host to host");
    return text.data;
}

struct peers peers_make(struct rdma_ports *ports, size_t host_count)
{
    struct peers peers = {.ports = ports, .host_count = host_count};
    for (size_t i = 0; i < host_count; i++) {
        peers.with_ports += ports[i].count > 0;
        peers.most_gigabits = fmax(peers.most_gigabits, ports_gigabits(&ports[i]));
        for (size_t j = 0; j < ports[i].count; j++)
            host_groups_add(&peers.names, port_name(&ports[i].items[j]).text, "");
    }
    return peers;
}

bool peers_miss(const struct peers *peers, size_t host, const struct rdma_port *port)
{
    return ports_gigabits(&peers->ports[host]) < peers->most_gigabits &&
           !ports_contain(&peers->ports[host], port) &&
           2 * host_groups_count(&peers->names, port_name(port).text) >= peers->with_ports;
}

void peers_release(struct peers *peers)
{
    for (size_t i = 0; i < peers->host_count; i++)
        free(peers->ports[i].items);
    free(peers->ports);
    host_groups_release(&peers->names);
}
