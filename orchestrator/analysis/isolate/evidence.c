/* What the facts say about a suspect, beside a healthy host. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/isolate_summary.h"
#include "common/text.h"
#include "common/units.h"
#include "hardware/gpus.h"
#include "model/wording.h"

#define ONE_WAY_SHARE 0.85
/* Of a link's rate, what a healthy fabric gives at least. */
#define HEALTHY_SHARE 0.85

struct accused_host {
    const struct isolate_summary *summary;
    const struct suspect *suspect;
    struct suspect_details *details;
    size_t host;
    const struct facts *facts;
    const struct facts *peer_facts; /* empty without a healthy host */
    const char *label;              /* leads each line: the host's name, where there are two */
};

PRINTF_LIKE(2) static void add_evidence(const struct accused_host *accused, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *line = xformat("%s%s%s", accused->label, *accused->label ? ": " : "", text);
    if (!string_list_contains(&accused->details->evidence, line))
        string_list_add(&accused->details->evidence, line);
}

static void note_directions(const struct accused_host *accused)
{
    const struct isolate_state *state = accused->summary->state;
    double out = 0;
    double in = 0;
    for (size_t i = 0; i < state->sample_count; i++) {
        const struct sample *sample = &state->samples[i];
        if (!sample_is_pair(sample) || !suspect_is_in(accused->suspect, sample))
            continue;
        bool is_first = sample->members[0].host == accused->host;
        out = fmax(out, sample->directions[!is_first]);
        in = fmax(in, sample->directions[is_first]);
    }
    if (fmin(out, in) < ONE_WAY_SHARE * fmax(out, in))
        add_evidence(accused, "it sends at %s and receives at %s", rate_text(out).text,
                     rate_text(in).text);
}

/*
 * A link is checked at its lower end: the device, and each switch's upstream port. The port above
 * is often wider than the card in it, and a hypervisor makes its bridges up.
 */
static void note_width(const struct accused_host *accused, const char *name, const char *address)
{
    AUTO(string_list) path = pci_path(accused->facts, address);
    bool is_virtual = fact_number(accused->facts, "system/virtual") == 1;
    for (size_t above = 0; above + 1 < path.count && !(above && is_virtual); above += 2) {
        const char *end = path.items[path.count - 1 - above];
        double width = fact_number(accused->facts, "pci/%s/width", end);
        double limit = pci_link_limit(accused->facts, end, "width");
        bool is_root_port = above && above + 2 == path.count;
        bool is_like_peer = width == fact_number(accused->peer_facts, "pci/%s/width", end);
        if (width > 0 && width < limit && !is_root_port && !is_like_peer)
            add_evidence(accused, "%s%s is on PCIe x%g where x%g is possible (%s)",
                         above ? "the switch above " : "", name, width, limit, end);
    }
}

static void note_counters(const struct accused_host *accused, const char *name, const char *folder)
{
    const struct facts *later = &accused->summary->later_facts[accused->host];
    AUTO(string_list) counters = fact_names(later, "%s/counters", folder);
    for (size_t i = 0; i < counters.count; i++) {
        double rise = fact_number(later, "%s/counters/%s", folder, counters.items[i]) -
                      fact_number(accused->facts, "%s/counters/%s", folder, counters.items[i]);
        if (rise > 0)
            add_evidence(accused, "%s's %s rose by %.0f during the search", name, counters.items[i],
                         rise);
    }
}

static void note_rate(const struct accused_host *accused, const char *name, double gigabits,
                      double peer_gigabits)
{
    if (gigabits > 0 && gigabits < peer_gigabits)
        add_evidence(accused, "%s links at %g Gb/s where a healthy host has %g", name, gigabits,
                     peer_gigabits);
    else if (gigabits > 0 && accused->suspect->kind == SUSPECT_NIC)
        add_evidence(accused, "%s links at %g Gb/s", name, gigabits);
}

static void examine_interface(const struct accused_host *accused, const struct checked_host *peer)
{
    const char *name = accused->summary->hosts[accused->host].interface;
    if (!name)
        return;
    AUTO_FREE char *folder = xformat("net/%s", name);
    double peer_megabits =
        peer && peer->interface ? fact_number(peer->facts, "net/%s/megabits", peer->interface) : 0;
    note_rate(accused, name, fact_number(accused->facts, "%s/megabits", folder) / 1000,
              peer_megabits / 1000);
    note_width(accused, name, fact_text(accused->facts, "%s/pci", folder));
    note_counters(accused, name, folder);
}

/* `peer_port` may be NULL. */
static void examine_port(const struct accused_host *accused, const struct rdma_port *port,
                         const struct rdma_port *peer_port)
{
    AUTO_FREE char *folder = xformat("rdma/%s/port/%d", port->device, port->number);
    note_rate(accused, port->device, port->gigabits, peer_port ? peer_port->gigabits : 0);
    note_width(accused, port->device, port->pci);
    note_counters(accused, port->device, folder);
}

/* The port of GPU number `gpu` on that host, or for -1 its first. */
static bool find_port(const struct facts *facts, long gpu, struct rdma_port *found)
{
    AUTO(rdma_ports) ports = rdma_ports_used(facts);
    const struct rdma_port *port =
        gpu < 0 || !ports.count ? ports.items : rdma_nearest_port(facts, &ports, (size_t)gpu);
    if (ports.count && port)
        *found = *port;
    return ports.count && port;
}

static void add_rail(const struct accused_host *accused, const struct rdma_port *port, long gpu)
{
    const struct index_list *healthy = conclusion_peers(accused->summary->conclusion);
    struct rail rail = {{accused->host}, {*port}, .has_control = false};
    size_t count = 1;
    /* Each suspect has a partner of its own, so that they can be tested at once. */
    size_t first = (size_t)(accused->suspect - accused->summary->conclusion->suspects);
    for (size_t i = 0; i < healthy->count && count < RAIL_PLACES; i++) {
        size_t host = rail.hosts[count] = healthy->items[(first + i) % healthy->count];
        count += find_port(accused->summary->hosts[host].facts, gpu, &rail.ports[count]);
    }
    if (count == 1 || accused->suspect->kind == SUSPECT_LINK)
        return;
    rail.has_control = count == RAIL_PLACES;
    rail.enough_gigabits = HEALTHY_SHARE * rail.ports[RAIL_HEALTHY].gigabits;
    if (accused->suspect->healthy_rail_busbw > 0)
        rail.enough_gigabits = fmin(rail.enough_gigabits, accused->suspect->healthy_rail_busbw * 8);
    *APPEND(accused->details->rails, accused->details->rail_count) = rail;
}

/* A rank's GPU has another number in the facts where CUDA_VISIBLE_DEVICES reorders them. */
static size_t gpu_in_facts(const struct accused_host *accused, size_t rank)
{
    const struct string_list *bus_ids = &accused->summary->bus_ids[accused->host];
    const char *wanted = rank < bus_ids->count ? bus_ids->items[rank] : "";
    const char *address;
    for (size_t gpu = 0; *wanted && (address = fact_text(accused->facts, "gpu/%zu/pci", gpu));
         gpu++)
        if (text_starts_with(address, wanted))
            return gpu;
    return rank;
}

static void examine_gpu(const struct accused_host *accused, size_t gpu)
{
    AUTO_FREE char *name = xformat("GPU %zu", gpu);
    double links = fact_number(accused->facts, "gpu/%zu/nvlinks", gpu);
    double peer_links = fact_number(accused->peer_facts, "gpu/%zu/nvlinks", gpu);
    if (!gpu_is_coherent(accused->facts, (int)gpu))
        note_width(accused, name, fact_text(accused->facts, "gpu/%zu/pci", gpu));
    if (links < peer_links)
        add_evidence(accused, "%s has %g NVLinks up where a healthy host's has %g", name, links,
                     peer_links);
}

/* In a mixed fleet the lesser hosts are slow with nothing broken. */
static void note_equipment(const struct accused_host *accused)
{
    const struct index_list *healthy = conclusion_peers(accused->summary->conclusion);
    const struct candidate *hosts = accused->summary->state->hosts;
    if (healthy->count && hosts[accused->host].gpus < hosts[healthy->items[0]].gpus)
        add_evidence(accused, "it takes part with %d GPU%s where a healthy host has %d",
                     hosts[accused->host].gpus, plural((uint64_t)hosts[accused->host].gpus),
                     hosts[healthy->items[0]].gpus);
    const char *model = fact_text(accused->facts, "gpu/0/name");
    const char *peer_model = fact_text(accused->peer_facts, "gpu/0/name");
    if (model && peer_model && strcmp(model, peer_model) != 0)
        add_evidence(accused, "its GPU is %s where a healthy host's is %s", model, peer_model);
}

static void examine_gpus(const struct accused_host *accused)
{
    const struct index_list *ranks = &accused->suspect->gpus;
    note_equipment(accused);
    for (size_t i = 0; i < ranks->count; i++) {
        index_list_add(&accused->details->gpus, gpu_in_facts(accused, ranks->items[i]));
        examine_gpu(accused, accused->details->gpus.items[i]);
    }
    for (int rank = 0; !ranks->count && rank < accused->summary->state->hosts[accused->host].gpus;
         rank++)
        examine_gpu(accused, gpu_in_facts(accused, (size_t)rank));
}

/* The ports of the suspect's GPUs, or else all. Returns false where NCCL uses none. */
static bool examine_ports(const struct accused_host *accused)
{
    const struct index_list *gpus = &accused->details->gpus;
    struct rdma_ports ports = rdma_ports_used(accused->facts);
    struct rdma_ports peers = rdma_ports_used(accused->peer_facts);
    for (size_t i = 0; i < gpus->count && ports.count; i++) {
        const struct rdma_port *port = rdma_nearest_port(accused->facts, &ports, gpus->items[i]);
        const struct rdma_port *peer =
            rdma_nearest_port(accused->peer_facts, &peers, gpus->items[i]);
        if (!port || string_list_contains(&accused->details->nics, port->device))
            continue;
        string_list_add(&accused->details->nics, port->device);
        examine_port(accused, port, peer);
        add_rail(accused, port, (long)gpus->items[i]);
    }
    for (size_t i = 0; i < ports.count && !gpus->count; i++) {
        const struct rdma_port *peer = i < peers.count ? &peers.items[i] : NULL;
        examine_port(accused, &ports.items[i], peer);
        if (i == 0)
            add_rail(accused, ports.items, -1);
    }
    if (ports.count < peers.count)
        add_evidence(accused, "NCCL can use %zu RDMA ports there, and %zu on a healthy host",
                     ports.count, peers.count);
    free(ports.items);
    free(peers.items);
    return ports.count;
}

/* Only a pair that stays on its switch tells a host from the uplink. */
static void note_lone_switch(const struct accused_host *accused)
{
    const struct index_list *healthy = conclusion_peers(accused->summary->conclusion);
    const struct candidate *hosts = accused->summary->state->hosts;
    for (size_t i = 0; i < healthy->count; i++)
        if (hosts[healthy->items[i]].switch_id == hosts[accused->host].switch_id)
            return;
    if (healthy->count && accused->suspect->cause == CAUSE_SLOW &&
        accused->suspect->kind == SUSPECT_HOST)
        add_evidence(accused,
                     "no healthy host shares its switch, so the uplink may be the cause instead");
}

static void examine_host(const struct isolate_summary *summary, size_t index, size_t host)
{
    static const struct facts none;
    const struct conclusion *conclusion = summary->conclusion;
    const struct suspect *suspect = &conclusion->suspects[index];
    const struct checked_host *peer = conclusion_peers(conclusion)->count
                                          ? &summary->hosts[conclusion_peers(conclusion)->items[0]]
                                          : NULL;
    struct accused_host accused = {summary,
                                   suspect,
                                   &summary->details[index],
                                   host,
                                   summary->hosts[host].facts,
                                   peer ? peer->facts : &none,
                                   suspect->hosts.count > 1 ? summary->hosts[host].name : ""};
    if (host == suspect->hosts.items[0])
        note_directions(&accused);
    note_lone_switch(&accused);
    if (summary->backend == BACKEND_NCCL)
        examine_gpus(&accused);
    if (suspect->cause != CAUSE_SLOW_INSIDE &&
        (summary->backend != BACKEND_NCCL || !examine_ports(&accused)))
        examine_interface(&accused, peer);
}

static void name_switches(const struct isolate_summary *summary, const struct suspect *suspect,
                          struct string_list *names)
{
    for (size_t i = 0; i < suspect->hosts.count; i++) {
        const char *name = summary->hosts[suspect->hosts.items[i]].host->switch_name;
        if (!string_list_contains(names, name ? name : "(unnamed)"))
            string_list_add(names, name ? name : "(unnamed)");
    }
}

void isolate_summary_gather(struct isolate_summary *summary)
{
    const struct conclusion *conclusion = summary->conclusion;
    summary->details = xcalloc(conclusion->suspect_count + 1, sizeof(*summary->details));
    for (size_t i = 0; i < conclusion->suspect_count; i++) {
        const struct suspect *suspect = &conclusion->suspects[i];
        if (suspect->cause == CAUSE_SLOW_UPLINK)
            name_switches(summary, suspect, &summary->details[i].switches);
        else if (suspect->cause != CAUSE_OUT)
            for (size_t place = 0; place < suspect->hosts.count; place++)
                examine_host(summary, i, suspect->hosts.items[place]);
    }
}

void isolate_summary_release(struct isolate_summary *summary)
{
    for (size_t i = 0; summary->details && i < summary->conclusion->suspect_count; i++) {
        free(summary->details[i].gpus.items);
        free(summary->details[i].rails);
        string_list_release(&summary->details[i].nics);
        string_list_release(&summary->details[i].switches);
        string_list_release(&summary->details[i].evidence);
    }
    free(summary->details);
}
