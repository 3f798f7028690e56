/* Whether the ports' addresses and packet sizes let them reach each other. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "hardware/gids.h"
#include "hardware/interfaces.h"
#include "hardware/settings.h"
#include "machine_rules.h"

/* What the ports in use have, over the whole cluster. */
struct usual {
    struct host_groups gid_kinds;
    struct host_groups subnets;
    struct host_groups mtus;
    json_t *holders; /* by address: the first host that has it, or true once a second does */
};

/* A port's fault stops nothing if every GPU has a nearer one. */
static enum severity if_port_is_needed(const struct host_check *host, const struct rdma_port *port)
{
    AUTO(rdma_ports) serving =
        rdma_ports_serving(host->facts, (size_t)gpu_visible_count(host->facts));
    bool is_needed = ports_contain(&serving, port);
    return error_if(is_needed && host_joins_others(host, NULL));
}

static char *fix_for_gid(const struct facts *facts, const struct rdma_port *port)
{
    if (!gid_best(facts, port).address)
        return xformat("give %s an IP address, which makes a RoCE v2 GID",
                       port->netdev ? port->netdev : "its interface");
    if (gid_steered_by(facts) && nccl_number(facts, "NCCL_IB_GID_INDEX", -1) < 0)
        return xformat("compare %s with `show_gids`, or unset it", gid_steered_by(facts));
    AUTO(rdma_ports) ports = rdma_ports_selected(facts);
    long long common = gid_common_index(facts, &ports);
    if (common < 0 && nccl_needs_gid_index(facts))
        return xstrdup("no one index suits all its ports: use NCCL 2.21.5 or later, which chooses "
                       "for each, with NCCL_IB_GID_INDEX unset");
    return common < 0 ? xstrdup("unset NCCL_IB_GID_INDEX: NCCL then chooses for each port")
                      : xformat("unset NCCL_IB_GID_INDEX, or set it to %lld", common);
}

/* Returns whether to go on: one finding is enough for a host, unless it is of an idle port. */
static bool check_gid(const struct host_check *host, const struct rdma_port *port)
{
    struct gid gid = gid_in_use(host->facts, port);
    if (gid_is_routable(gid))
        return true;
    bool is_users = nccl_number(host->facts, "NCCL_IB_GID_INDEX", -1) >= 0;
    AUTO_FREE char *setting = is_users ? setting_text(host->facts, "NCCL_IB_GID_INDEX")
                                       : xformat("GID %lld, NCCL's choice,", gid.index);
    AUTO_FREE char *fix = fix_for_gid(host->facts, port);
    AUTO_FREE char *kind = gid_kind(gid);
    if (!gid.address && is_users)
        host_report(host, if_port_is_needed(host, port), FINDING_RDMA_GID, fix,
                    "%s is an empty entry of %s's GID table", setting, port_name(port).text);
    else if (!gid.address || (!gid.version && !gid.is_link_local))
        host_report(host, SEVERITY_UNKNOWN, FINDING_RDMA_GID, "look at `show_gids`",
                    "%s's GID table could not be read", port_name(port).text);
    else
        host_report(host, SEVERITY_WARNING, FINDING_RDMA_GID, fix,
                    "%s is %s on %s, which is not routable: connections between subnets time out",
                    setting, kind, port_name(port).text);
    return if_port_is_needed(host, port) != if_nccl_joins_others(host);
}

/* The first half of an InfiniBand port's GID, which its subnet manager sets. */
static char *subnet_of(const struct facts *facts, const struct rdma_port *port)
{
    const char *address = gid_at(facts, port, 0).address;
    unsigned char bytes[16];
    char text[INET6_ADDRSTRLEN];
    if (port->layer != LINK_INFINIBAND || !address || inet_pton(AF_INET6, address, bytes) != 1)
        return NULL;
    memset(bytes + 8, 0, 8);
    /* These two hold a leaf switch's number, where the fabric routes by that. */
    memset(bytes + 4, 0, 2);
    return xstrdup_optional(inet_ntop(AF_INET6, bytes, text, sizeof(text)));
}

static const char *netdev_of(const struct facts *facts, const struct rdma_port *port)
{
    const char *netdev = gid_in_use(facts, port).netdev;
    return netdev ? netdev : port->netdev;
}

static const char *mtu_of(const struct facts *facts, const struct rdma_port *port)
{
    const char *netdev = netdev_of(facts, port);
    return netdev ? fact_text(facts, "net/%s/mtu", netdev) : NULL;
}

static void count_port(struct usual *usual, const struct checked_host *host,
                       const struct rdma_port *port)
{
    host_groups_adopt(&usual->subnets, subnet_of(host->facts, port), host->name);
    if (port->layer != LINK_ROCE)
        return;
    host_groups_add(&usual->mtus, mtu_of(host->facts, port), host->name);
    struct gid gid = gid_in_use(host->facts, port);
    if (!gid_is_routable(gid))
        return;
    host_groups_adopt(&usual->gid_kinds, gid_kind(gid), host->name);
    const json_t *holder = json_object_get(usual->holders, gid.address);
    if (!holder)
        json_object_set_new(usual->holders, gid.address, json_string(host->name));
    else if (json_is_string(holder) && strcmp(json_string_value(holder), host->name) != 0)
        json_object_set_new(usual->holders, gid.address, json_true());
}

static void check_reach(const struct host_check *host, const struct usual *usual,
                        const struct rdma_port *port)
{
    struct gid gid = gid_in_use(host->facts, port);
    AUTO_FREE char *kind = gid_kind(gid);
    if (gid_is_routable(gid) && strcmp(kind, host_groups_usual(&usual->gid_kinds)) != 0)
        host_report(host, if_port_is_needed(host, port), FINDING_RDMA_TIMEOUT,
                    "give it an address of the other ports' family, and unset NCCL_IB_GID_INDEX",
                    "%s would use %s and its peers %s, which cannot reach each other",
                    port_name(port).text, kind, host_groups_usual(&usual->gid_kinds));
    if (gid_is_routable(gid) && json_is_true(json_object_get(usual->holders, gid.address)))
        host_report(host, if_port_is_needed(host, port), FINDING_RDMA_TIMEOUT,
                    "give each RoCE interface an address of its own",
                    "the RoCE address %s is on several hosts", gid.address);
}

static void check_mtu(const struct host_check *host, const struct usual *usual,
                      const struct rdma_port *port)
{
    const char *netdev = netdev_of(host->facts, port);
    const char *mtu = mtu_of(host->facts, port);
    double wanted = host_groups_usual_number(&usual->mtus);
    /* The network's own rules cover the interface that TCP uses. */
    if (!mtu || strtod(mtu, NULL) == wanted ||
        (host->interface && !strcmp(netdev, host->interface)))
        return;
    AUTO_FREE char *fix = interface_command(netdev, "mtu %.0f", wanted);
    host_report(host, SEVERITY_WARNING, FINDING_MTU_MISMATCH, fix,
                "the RoCE interface %s (%s) has MTU %s, and its peers %.0f", netdev, port->device,
                mtu, wanted);
}

/* Each rail may be a subnet of its own; a port that is alone in one has nobody to talk to. */
static void check_subnet(const struct host_check *host, const struct usual *usual,
                         const struct rdma_port *port)
{
    AUTO_FREE char *subnet = subnet_of(host->facts, port);
    for (size_t i = 1; subnet && i < usual->subnets.count; i++) {
        const struct host_group *group = &usual->subnets.groups[i];
        if (strcmp(group->value, subnet) == 0 && host->check->host_count > 1 &&
            strcmp(group->hosts.items[0], group->hosts.items[group->hosts.count - 1]) == 0)
            host_report(host, SEVERITY_WARNING, FINDING_RDMA_TIMEOUT,
                        "cable it to the other hosts' fabric, or leave it out of NCCL_IB_HCA",
                        "%s is on the InfiniBand subnet %s, where no other host has a port",
                        port_name(port).text, subnet);
    }
}

static void check_host(const struct host_check *host, const struct usual *usual,
                       const struct rdma_ports *ports)
{
    bool gids_are_good = true;
    bool is_said = rails_were_blamed(host);
    for (size_t i = 0; i < ports->count; i++) {
        const struct rdma_port *port = &ports->items[i];
        check_subnet(host, usual, port);
        if (port->layer != LINK_ROCE || (is_said && !port_has_address(host->facts, port)))
            continue;
        gids_are_good = gids_are_good && check_gid(host, port);
        check_reach(host, usual, port);
        check_mtu(host, usual, port);
    }
}

void check_rdma_addresses(const struct check *check, const struct peers *peers)
{
    struct usual usual = {.holders = json_object()};
    for (size_t i = 0; i < check->host_count; i++)
        for (size_t j = 0; j < peers->ports[i].count && !rdma_disabled_by(check->hosts[i].facts);
             j++)
            count_port(&usual, &check->hosts[i], &peers->ports[i].items[j]);
    FOR_EACH_HOST (host, check)
        if (host_uses_rdma(host->facts))
            check_host(host, &usual, &peers->ports[host->index]);
    host_groups_release(&usual.gid_kinds);
    host_groups_release(&usual.subnets);
    host_groups_release(&usual.mtus);
    json_decref(usual.holders);
}
