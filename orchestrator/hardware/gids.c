#include "hardware/gids.h"

#include <arpa/inet.h>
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

const char *gid_steered_by(const struct facts *facts)
{
    static const char *const names[] = {"NCCL_IB_ADDR_RANGE", "NCCL_IB_ADDR_FAMILY",
                                        "NCCL_IB_ROCE_VERSION_NUM"};
    for (size_t i = 0; i < COUNT_OF(names) && !nccl_needs_gid_index(facts); i++)
        if (*fact_text_or(facts, "", "env/%s", names[i]))
            return names[i];
    return NULL;
}

/* NCCL ignores a range that is malformed, or of the other family. */
static bool is_in_range(struct gid gid, const char *range)
{
    int family = gid.is_ipv4 ? AF_INET : AF_INET6;
    unsigned char start[sizeof(struct in6_addr)];
    unsigned char own[sizeof(struct in6_addr)];
    const char *slash = strchr(range, '/');
    AUTO_FREE char *address = xstrndup(range, strcspn(range, "/"));
    long bits = slash ? strtol(slash + 1, NULL, 10) : 0;
    if (bits > (gid.is_ipv4 ? 32 : 128) || inet_pton(family, address, start) != 1)
        return true;
    bool is_in = inet_pton(family, gid.address, own) == 1;
    for (long bit = 0; bit < bits && is_in; bit++)
        is_in = !((start[bit / 8] ^ own[bit / 8]) & 0x80 >> bit % 8);
    return is_in;
}

/* The first of the family, range and version. Failing that, IPv4 of any version will do. */
static struct gid gid_as_steered(const struct facts *facts, const struct rdma_port *port)
{
    bool wants_ipv4 = !fact_is(facts, "AF_INET6", "env/NCCL_IB_ADDR_FAMILY");
    const char *range = fact_text_or(facts, "", "env/NCCL_IB_ADDR_RANGE");
    long long version = nccl_number(facts, "NCCL_IB_ROCE_VERSION_NUM", 2);
    AUTO(string_list) indexes =
        fact_names(facts, "rdma/%s/port/%d/gid", port->device, port->number);
    long long fallback = -1;
    for (size_t i = 0; i < indexes.count; i++) {
        struct gid gid = gid_at(facts, port, strtoll(indexes.items[i], NULL, 10));
        if (!gid.address || gid.is_link_local || gid.is_ipv4 != wants_ipv4 ||
            !is_in_range(gid, range))
            continue;
        if (gid.version == version)
            return gid;
        if (fallback < 0 && wants_ipv4)
            fallback = gid.index;
    }
    return gid_at(facts, port, fallback < 0 ? 0 : fallback);
}

struct gid gid_in_use(const struct facts *facts, const struct rdma_port *port)
{
    long long index = nccl_number(facts, "NCCL_IB_GID_INDEX", -1);
    const char *chosen = fact_text(facts, FACT_CHOSEN_GID);
    if (index >= 0 || chosen)
        return gid_at(facts, port, index >= 0 ? index : strtoll(chosen, NULL, 10));
    if (gid_steered_by(facts))
        return gid_as_steered(facts, port);
    struct gid best = gid_best(facts, port);
    return best.address && !nccl_needs_gid_index(facts) ? best : gid_at(facts, port, 0);
}

long long partition_in_use(const struct facts *facts, const struct rdma_port *port)
{
    const char *names = fact_text_or(facts, "", "nccl/variables");
    bool is_too_old = strstr(names, "NCCL_DEBUG") && !strstr(names, "NCCL_IB_PKEY_VALUE");
    long long key = nccl_number(facts, "NCCL_IB_PKEY_VALUE", -1);
    if (key < 0 || is_too_old) {
        long long index = nccl_number(facts, "NCCL_IB_PKEY", 0);
        return index < 0 ? 0 : index;
    }
    /* The top bit tells only of full membership. */
    const char *found = fact_text(facts, "rdma/%s/port/%d/partition/%llx", port->device,
                                  port->number, (unsigned long long)key & 0x7fff);
    return found ? strtoll(found, NULL, 10) : -1;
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
