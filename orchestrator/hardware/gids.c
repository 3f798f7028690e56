#include "hardware/gids.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "hardware/settings.h"

#define GID_FACT "rdma/%s/port/%d/gid/%lld/"
#define IPV4_START "::ffff:"

struct gid gid_at(const struct facts *facts, const struct rdma_port *port, long long index)
{
    const char *type = fact_text(facts, GID_FACT "type", port->device, port->number, index);
    struct gid gid = {
        .index = index,
        .address = fact_text(facts, GID_FACT "address", port->device, port->number, index),
        .netdev = fact_text(facts, GID_FACT "netdev", port->device, port->number, index),
        .version = type ? 1 + text_ends_with(type, "v2") : 0,
    };
    if (!gid.address)
        return gid;
    gid.is_link_local = text_starts_with(gid.address, "fe80:");
    gid.is_ipv4 = text_starts_with(gid.address, IPV4_START);
    gid.address += gid.is_ipv4 ? strlen(IPV4_START) : 0;
    return gid;
}

bool gid_is_routable(struct gid gid)
{
    return gid.address && gid.version == 2 && !gid.is_link_local;
}

static bool suits_all(const struct facts *facts, const struct rdma_ports *ports, long long index,
                      bool is_ipv4)
{
    for (size_t i = 0; i < ports->count; i++) {
        struct gid gid = gid_at(facts, &ports->items[i], index);
        if (!gid_is_routable(gid) || gid.is_ipv4 != is_ipv4)
            return false;
    }
    return true;
}

long long gid_common_index(const struct facts *facts, const struct rdma_ports *ports)
{
    if (!ports->count)
        return -1;
    AUTO(string_list) indexes =
        fact_names(facts, "rdma/%s/port/%d/gid", ports->items->device, ports->items->number);
    long long found = -1;
    for (int is_ipv4 = 1; is_ipv4 >= 0; is_ipv4--)
        for (size_t i = 0; i < indexes.count && found < 0; i++) {
            long long index = strtoll(indexes.items[i], NULL, 10);
            found = suits_all(facts, ports, index, is_ipv4) ? index : -1;
        }
    return found;
}

struct gid gid_best(const struct facts *facts, const struct rdma_port *port)
{
    struct rdma_port alone = *port;
    return gid_at(facts, port, gid_common_index(facts, &(struct rdma_ports){&alone, 1}));
}

bool nccl_needs_gid_index(const struct facts *facts)
{
    return fact_text(facts, "nccl/version") && !nccl_is_at_least(facts, 2, 21, 5);
}

struct gid gid_in_use(const struct facts *facts, const struct rdma_port *port)
{
    long long index = nccl_number(facts, "NCCL_IB_GID_INDEX", -1);
    const char *chosen = fact_text(facts, FACT_CHOSEN_GID);
    if (index >= 0 || chosen)
        return gid_at(facts, port, index >= 0 ? index : strtoll(chosen, NULL, 10));
    struct gid best = gid_best(facts, port);
    return best.address && !nccl_needs_gid_index(facts) ? best : gid_at(facts, port, 0);
}

char *gid_kind(struct gid gid)
{
    return xformat("%s RoCE%s",
                   gid.is_link_local ? "link-local"
                   : gid.is_ipv4     ? "IPv4"
                                     : "IPv6",
                   gid.version == 2   ? " v2"
                   : gid.version == 1 ? " v1"
                                      : "");
}
