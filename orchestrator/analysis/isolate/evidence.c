/* What the hosts' facts say about a suspect, beside those of a good host. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/isolate_account.h"
#include "common/text.h"
#include "common/units.h"

#define ONE_WAY_SHARE 0.85
/* Of a link's rate, what a sound fabric gives at least. */
#define SOUND_SHARE 0.85

struct exhibit {
    const struct account *account;
    const struct suspect *suspect;
    struct case_file *file;
    size_t host;
    const struct facts *facts;
    const struct facts *peer_facts; /* empty without a good host */
    const char *label;              /* leads each line: the host's name, where there are two */
};

PRINTF_LIKE(2) static void state(const struct exhibit *exhibit, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvformat(format, args);
    va_end(args);
    char *line = xformat("%s%s%s", exhibit->label, *exhibit->label ? ": " : "", text);
    if (!string_list_contains(&exhibit->file->evidence, line))
        string_list_add(&exhibit->file->evidence, line);
    free(line);
    free(text);
}

static void state_directions(const struct exhibit *exhibit)
{
    const struct inquiry *inquiry = exhibit->account->inquiry;
    double out = 0;
    double in = 0;
    for (size_t i = 0; i < inquiry->sample_count; i++) {
        const struct sample *sample = &inquiry->samples[i];
        if (!sample_is_pair(sample) || !suspect_is_in(exhibit->suspect, sample))
            continue;
        bool is_first = sample->members[0].host == exhibit->host;
        out = fmax(out, sample->directions[!is_first]);
        in = fmax(in, sample->directions[is_first]);
    }
    if (fmin(out, in) < ONE_WAY_SHARE * fmax(out, in))
        state(exhibit, "it sends at %.3g GB/s and receives at %.3g", out, in);
}

/* The narrowest link on the way from the root counts, which may be a bridge's. */
static void state_width(const struct exhibit *exhibit, const char *name, const char *address)
{
    struct string_list path = pci_path(exhibit->facts, address);
    for (size_t i = 0; i < path.count; i++) {
        double width = fact_number(exhibit->facts, "pci/%s/width", path.items[i]);
        double limit = pci_link_limit(exhibit->facts, path.items[i], "width");
        if (width > 0 && width < limit)
            state(exhibit, "%s%s is on PCIe x%g where x%g is possible (%s)",
                  i + 1 < path.count ? "a bridge above " : "", name, width, limit, path.items[i]);
    }
    string_list_release(&path);
}

static void state_counters(const struct exhibit *exhibit, const char *name, const char *folder)
{
    const struct facts *later = &exhibit->account->later_facts[exhibit->host];
    struct string_list counters = fact_names(later, "%s/counters", folder);
    for (size_t i = 0; i < counters.count; i++) {
        double rise = fact_number(later, "%s/counters/%s", folder, counters.items[i]) -
                      fact_number(exhibit->facts, "%s/counters/%s", folder, counters.items[i]);
        if (rise > 0)
            state(exhibit, "%s's %s rose by %.0f during the search", name, counters.items[i], rise);
    }
    string_list_release(&counters);
}

static void state_rate(const struct exhibit *exhibit, const char *name, double gigabits,
                       double peer_gigabits)
{
    if (gigabits > 0 && gigabits < peer_gigabits)
        state(exhibit, "%s links at %g Gb/s where a good host has %g", name, gigabits,
              peer_gigabits);
    else if (gigabits > 0 && exhibit->suspect->kind == SUSPECT_NIC)
        state(exhibit, "%s links at %g Gb/s", name, gigabits);
}

static void examine_interface(const struct exhibit *exhibit, const struct checked_host *peer)
{
    const char *name = exhibit->account->hosts[exhibit->host].interface;
    if (!name)
        return;
    char *folder = xformat("net/%s", name);
    double peer_megabits =
        peer && peer->interface ? fact_number(peer->facts, "net/%s/megabits", peer->interface) : 0;
    state_rate(exhibit, name, fact_number(exhibit->facts, "%s/megabits", folder) / 1000,
               peer_megabits / 1000);
    state_width(exhibit, name, fact_text(exhibit->facts, "%s/pci", folder));
    state_counters(exhibit, name, folder);
    free(folder);
}

/* `peer_port` may be NULL. */
static void examine_port(const struct exhibit *exhibit, const struct rdma_port *port,
                         const struct rdma_port *peer_port)
{
    char *folder = xformat("rdma/%s/port/%d", port->device, port->number);
    state_rate(exhibit, port->device, port->gigabits, peer_port ? peer_port->gigabits : 0);
    state_width(exhibit, port->device, port->pci);
    state_counters(exhibit, port->device, folder);
    free(folder);
}

static void add_rail(const struct exhibit *exhibit, const struct rdma_port *port,
                     const struct rdma_port *peer_port)
{
    if (!peer_port || exhibit->suspect->kind == SUSPECT_LINK)
        return;
    double enough = SOUND_SHARE * peer_port->gigabits;
    if (exhibit->suspect->healthy_rail_busbw > 0)
        enough = fmin(enough, exhibit->suspect->healthy_rail_busbw * 8);
    *APPEND(exhibit->file->rails, exhibit->file->rail_count) = (struct rail){
        {exhibit->host, exhibit->account->conclusion->good.items[0]}, {*port, *peer_port}, enough};
}

/* A rank's GPU has another number in the facts where CUDA_VISIBLE_DEVICES reorders them. */
static size_t gpu_of_rank(const struct exhibit *exhibit, size_t rank)
{
    const struct string_list *bus_ids = &exhibit->account->bus_ids[exhibit->host];
    const char *wanted = rank < bus_ids->count ? bus_ids->items[rank] : "";
    const char *address;
    for (size_t gpu = 0; *wanted && (address = fact_text(exhibit->facts, "gpu/%zu/pci", gpu));
         gpu++)
        if (text_starts_with(address, wanted))
            return gpu;
    return rank;
}

static void examine_gpu(const struct exhibit *exhibit, size_t gpu)
{
    char *name = xformat("GPU %zu", gpu);
    double links = fact_number(exhibit->facts, "gpu/%zu/nvlinks", gpu);
    double peer_links = fact_number(exhibit->peer_facts, "gpu/%zu/nvlinks", gpu);
    state_width(exhibit, name, fact_text(exhibit->facts, "gpu/%zu/pci", gpu));
    if (links < peer_links)
        state(exhibit, "%s has %g NVLinks up where a good host's has %g", name, links, peer_links);
    free(name);
}

/* In a mixed fleet the lesser hosts are slow with nothing broken. */
static void state_equipment(const struct exhibit *exhibit)
{
    const struct index_list *good = &exhibit->account->conclusion->good;
    const struct candidate *hosts = exhibit->account->inquiry->hosts;
    if (good->count && hosts[exhibit->host].gpus < hosts[good->items[0]].gpus)
        state(exhibit, "it takes part with %d GPU%s where a good host has %d",
              hosts[exhibit->host].gpus, plural((uint64_t)hosts[exhibit->host].gpus),
              hosts[good->items[0]].gpus);
    const char *model = fact_text(exhibit->facts, "gpu/0/name");
    const char *peer_model = fact_text(exhibit->peer_facts, "gpu/0/name");
    if (model && peer_model && strcmp(model, peer_model) != 0)
        state(exhibit, "its GPU is %s where a good host's is %s", model, peer_model);
}

static void examine_gpus(const struct exhibit *exhibit)
{
    const struct index_list *ranks = &exhibit->suspect->gpus;
    state_equipment(exhibit);
    for (size_t i = 0; i < ranks->count; i++) {
        index_list_add(&exhibit->file->gpus, gpu_of_rank(exhibit, ranks->items[i]));
        examine_gpu(exhibit, exhibit->file->gpus.items[i]);
    }
    for (int rank = 0; !ranks->count && rank < exhibit->account->inquiry->hosts[exhibit->host].gpus;
         rank++)
        examine_gpu(exhibit, gpu_of_rank(exhibit, (size_t)rank));
}

/* The ports of the suspect's GPUs, or else all. Returns false where NCCL uses none. */
static bool examine_ports(const struct exhibit *exhibit)
{
    const struct index_list *gpus = &exhibit->file->gpus;
    struct rdma_ports ports = rdma_ports_used(exhibit->facts);
    struct rdma_ports peers = rdma_ports_used(exhibit->peer_facts);
    for (size_t i = 0; i < gpus->count && ports.count; i++) {
        const struct rdma_port *port = rdma_nearest_port(exhibit->facts, &ports, gpus->items[i]);
        const struct rdma_port *peer =
            rdma_nearest_port(exhibit->peer_facts, &peers, gpus->items[i]);
        if (!port || string_list_contains(&exhibit->file->nics, port->device))
            continue;
        string_list_add(&exhibit->file->nics, port->device);
        examine_port(exhibit, port, peer);
        add_rail(exhibit, port, peer);
    }
    for (size_t i = 0; i < ports.count && !gpus->count; i++) {
        const struct rdma_port *peer = i < peers.count ? &peers.items[i] : NULL;
        examine_port(exhibit, &ports.items[i], peer);
        if (i == 0)
            add_rail(exhibit, ports.items, peer);
    }
    if (ports.count < peers.count)
        state(exhibit, "NCCL can use %zu RDMA ports there, and %zu on a good host", ports.count,
              peers.count);
    free(ports.items);
    free(peers.items);
    return ports.count;
}

/* Only a pair that stays on its switch tells a host from the uplink. */
static void state_lone_switch(const struct exhibit *exhibit)
{
    const struct index_list *good = &exhibit->account->conclusion->good;
    const struct candidate *hosts = exhibit->account->inquiry->hosts;
    for (size_t i = 0; i < good->count; i++)
        if (hosts[good->items[i]].switch_id == hosts[exhibit->host].switch_id)
            return;
    if (good->count && exhibit->suspect->cause == CAUSE_SLOW &&
        exhibit->suspect->kind == SUSPECT_HOST)
        state(exhibit, "no good host shares its switch, so the uplink may be the cause instead");
}

static void examine_host(const struct account *account, size_t index, size_t host)
{
    static const struct facts none;
    const struct conclusion *conclusion = account->conclusion;
    const struct suspect *suspect = &conclusion->suspects[index];
    const struct checked_host *peer =
        conclusion->good.count ? &account->hosts[conclusion->good.items[0]] : NULL;
    struct exhibit exhibit = {account,
                              suspect,
                              &account->case_files[index],
                              host,
                              account->hosts[host].facts,
                              peer ? peer->facts : &none,
                              suspect->hosts.count > 1 ? account->hosts[host].name : ""};
    if (host == suspect->hosts.items[0])
        state_directions(&exhibit);
    state_lone_switch(&exhibit);
    if (account->backend == BACKEND_NCCL)
        examine_gpus(&exhibit);
    if (suspect->cause != CAUSE_SLOW_INSIDE &&
        (account->backend != BACKEND_NCCL || !examine_ports(&exhibit)))
        examine_interface(&exhibit, peer);
}

static void name_switches(const struct account *account, const struct suspect *suspect,
                          struct string_list *names)
{
    for (size_t i = 0; i < suspect->hosts.count; i++) {
        const char *name = account->hosts[suspect->hosts.items[i]].host->switch_name;
        if (!string_list_contains(names, name ? name : "(unnamed)"))
            string_list_add(names, name ? name : "(unnamed)");
    }
}

void account_gather(struct account *account)
{
    const struct conclusion *conclusion = account->conclusion;
    account->case_files = xcalloc(conclusion->suspect_count + 1, sizeof(*account->case_files));
    for (size_t i = 0; i < conclusion->suspect_count; i++) {
        const struct suspect *suspect = &conclusion->suspects[i];
        if (suspect->cause == CAUSE_SLOW_UPLINK)
            name_switches(account, suspect, &account->case_files[i].switches);
        else if (suspect->cause != CAUSE_OUT)
            for (size_t place = 0; place < suspect->hosts.count; place++)
                examine_host(account, i, suspect->hosts.items[place]);
    }
}

void account_release(struct account *account)
{
    for (size_t i = 0; account->case_files && i < account->conclusion->suspect_count; i++) {
        free(account->case_files[i].gpus.items);
        free(account->case_files[i].rails);
        string_list_release(&account->case_files[i].nics);
        string_list_release(&account->case_files[i].switches);
        string_list_release(&account->case_files[i].evidence);
    }
    free(account->case_files);
}
