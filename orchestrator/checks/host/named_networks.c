/* The networks that settings select, beside the one that was chosen. */
#include <stdlib.h>

#include "../rank_settings.h"
#include "hardware/interfaces.h"
#include "hardware/settings.h"

struct collection {
    const struct check *check;
    struct named_network *networks;
    size_t count;
};

/* Open MPI pairs the hosts' interfaces up, so `lo` beside a real one does no harm. */
static const struct address *mpi_address(const struct facts *facts, const char *setting)
{
    AUTO(string_list) interfaces = mpi_interfaces(facts, setting);
    const struct address *best = NULL;
    for (size_t i = 0; i < interfaces.count; i++) {
        const struct address *address = interface_address(facts, interfaces.items[i]);
        if (!best || (!address_leads_out(best) && address_leads_out(address)))
            best = address;
    }
    return best;
}

static const struct address *chosen_address(const struct checked_host *host)
{
    return interface_address(host->facts, host->interface);
}

/* Whether the network is a part of `known`, or with NULL of the one that was chosen. */
static bool is_within(const struct check *check, const struct named_network *network,
                      const struct named_network *known)
{
    for (size_t i = 0; i < check->host_count; i++) {
        const struct address *other =
            known ? known->addresses[i] : chosen_address(&check->hosts[i]);
        if (network->addresses[i] && network->addresses[i] != other)
            return false;
    }
    return true;
}

static void keep_if_new(struct collection *collection, struct named_network network)
{
    bool repeats = is_within(collection->check, &network, NULL);
    for (size_t i = 0; i < collection->count && !repeats; i++) {
        repeats = is_within(collection->check, &network, &collection->networks[i]);
        collection->networks[i].is_vital |= repeats && network.is_vital;
    }
    if (!repeats) {
        *APPEND(collection->networks, collection->count) = network;
        return;
    }
    free(network.user);
    free(network.addresses);
}

static void collect_mpi(struct collection *collection, const char *parameter)
{
    const struct check *check = collection->check;
    struct named_network network = {xstrdup(parameter),
                                    xcalloc(check->host_count, sizeof(*network.addresses)), true};
    FOR_EACH_HOST (host, check) {
        const char *setting = mca_setting(host, parameter);
        network.addresses[host->index] =
            setting ? mpi_address(host->facts, setting) : chosen_address(host->checked);
    }
    keep_if_new(collection, network);
}

static void collect_nccl(struct collection *collection, const struct run *run)
{
    const struct check *check = collection->check;
    struct named_network network = {run ? xformat("NCCL_SOCKET_IFNAME of run %s", run->name)
                                        : xstrdup("NCCL_SOCKET_IFNAME"),
                                    xcalloc(check->host_count, sizeof(*network.addresses)), false};
    for (size_t i = 0; i < check->host_count; i++) {
        if (run && !run_uses_host(run, check->hosts[i].name))
            continue;
        struct host_check host = host_check_at(check, i);
        AUTO_FREE char *setting = rank_value(&host, run, "NCCL_SOCKET_IFNAME");
        network.addresses[i] = nccl_heeds_interfaces(setting) ? nccl_address(host.facts, setting)
                                                              : chosen_address(host.checked);
        network.is_vital |= run && host_joins_others(&host, run);
    }
    keep_if_new(collection, network);
}

struct named_network *named_networks(const struct check *check, size_t *count)
{
    struct collection collection = {.check = check};
    collect_mpi(&collection, "btl_tcp_if_include");
    collect_mpi(&collection, "oob_tcp_if_include");
    collect_nccl(&collection, NULL);
    for (size_t i = 0; i < check->cluster->run_count; i++)
        if (!check->cluster->runs[i].each_host)
            collect_nccl(&collection, &check->cluster->runs[i]);
    *count = collection.count;
    return collection.networks;
}

void named_networks_free(struct named_network *networks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(networks[i].user);
        free(networks[i].addresses);
    }
    free(networks);
}
