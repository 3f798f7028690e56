/* Ports that are down, slow, faulty, or of another fabric than their peers. */
#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "hardware/gids.h"
#include "hardware/interfaces.h"
#include "hardware/roles.h"
#include "machine_rules.h"

static void report_inactive(const struct host_check *host, const struct rdma_port *port)
{
    const char *state = rdma_port_fact(host->facts, port, "state");
    const char *physical = rdma_port_fact(host->facts, port, "phys_state");
    bool has_link = physical && strcmp(physical, "LinkUp") == 0;
    AUTO_FREE char *fix =
        has_link && port->layer == LINK_INFINIBAND
            ? xstrdup("start a subnet manager on the fabric (`sudo systemctl start opensm`), or "
                      "see that it admits this port")
        : port->layer == LINK_ROCE && port->netdev
            ? interface_command(port->netdev,
                                "up # if it stays down, look at its cable and switch port")
            : xstrdup(
                  fix_by_hand(host->facts, "look at its cable and switch port, and at `ibstat`"));
    host_report(host, state ? SEVERITY_WARNING : SEVERITY_UNKNOWN, FINDING_RDMA_PORT_DOWN, fix,
                "%s is %s (%s), so NCCL silently skips it", port_name(port).text,
                state ? state : "in an unknown state", physical ? physical : "link unknown");
}

/* Says why a port is not among those in use. Returns false if nothing is wrong with it. */
static bool report_unused(const struct host_check *host, const struct rdma_port *port)
{
    if (!port->is_active) {
        report_inactive(host, port);
    } else if (port_obstacle(host->facts, port) != RDMA_CLEAR) {
        AUTO(reason) reason = reason_of_obstacle(host->facts, port);
        host_report(host, SEVERITY_WARNING, FINDING_RDMA_UNAVAILABLE, reason.fix,
                    "%s is left out: %s", port_name(port).text, reason.text);
    } else if (port->layer == LINK_ROCE && !gid_best(host->facts, port).address) {
        host_report(host, if_nccl_joins_others(host), FINDING_RDMA_GID,
                    "give its interface an IP address",
                    "%s is left out, since it has no RoCE v2 GID but a link-local one",
                    port_name(port).text);
    } else {
        return false;
    }
    return true;
}

/* A prefix such as mlx5 takes spare ports too, so only a whole name shows that one is meant. */
static bool is_named(const char *list, const struct rdma_port *port)
{
    if (!list || !*list || *list == '^')
        return false;
    AUTO_FREE char *exact = xformat("=%s", list + (*list == '='));
    return port_is_listed(port, exact);
}

static bool has_layer(const struct rdma_ports *ports, enum link_layer layer)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].layer == layer)
            return true;
    return false;
}

static void report_count(const struct host_check *host, const struct rdma_ports *selected,
                         size_t usual)
{
    AUTO(rdma_ports) all = rdma_ports_all(host->facts);
    AUTO(buffer) others = {0};
    for (size_t i = 0; i < all.count; i++) {
        const struct rdma_port *port = &all.items[i];
        if (ports_contain(selected, port))
            continue;
        buffer_printf(&others, "%s%s ", others.size ? ", " : "; unused: ", port_name(port).text);
        if (port->is_active)
            buffer_printf(&others, "(%g Gb/s)", port->gigabits);
        else
            buffer_append_text(&others, "(down)");
    }
    host_report(host, selected->count < usual ? SEVERITY_WARNING : SEVERITY_NOTE,
                FINDING_RDMA_PORT_DOWN,
                "compare `ibstat`, `lspci -d 15b3:` and NCCL_IB_HCA with another host's",
                "NCCL would use %zu RDMA port%s here, and %zu on other hosts%s", selected->count,
                plural(selected->count), usual, buffer_text(&others));
}

/* Returns whether it has named a port. */
static bool check_missing(const struct host_check *host, const struct peers *peers)
{
    const struct facts *facts = host->facts;
    const struct rdma_ports *selected = &peers->ports[host->index];
    const char *list = fact_text(facts, "env/NCCL_IB_HCA");
    AUTO(rdma_ports) all = rdma_ports_all(facts);
    AUTO(port_roles) roles = port_roles_of(facts);
    bool is_explained = false;
    for (size_t i = 0; i < all.count; i++) {
        const struct rdma_port *port = &all.items[i];
        bool is_missed =
            ports_contain(selected, port)
                ? port_obstacle(facts, port) != RDMA_CLEAR && host_uses_rdma(facts)
                : is_named(list, port) || peers_miss(peers, host->index, port) ||
                      (port_awaits_manager(facts, port) && !has_layer(selected, port->layer) &&
                       !ports_contain(&roles.aside, port));
        if (is_missed && !port->is_internal && port_is_listed(port, list))
            is_explained |= report_unused(host, port);
    }
    return is_explained;
}

static void check_counts(const struct check *check, const struct peers *peers)
{
    AUTO(host_groups) counts = {0};
    AUTO_FREE bool *is_settled = xcalloc(check->host_count, sizeof(*is_settled));
    FOR_EACH_HOST (host, check) {
        is_settled[host->index] = rdma_disabled_by(host->facts) || rails_were_blamed(host) ||
                                  check_missing(host, peers) || !peers->ports[host->index].count;
        if (!is_settled[host->index])
            host_groups_adopt(&counts, xformat("%zu", peers->ports[host->index].count), "");
    }
    size_t usual = (size_t)host_groups_usual_number(&counts);
    FOR_EACH_HOST (host, check)
        if (!is_settled[host->index] && peers->ports[host->index].count != usual)
            report_count(host, &peers->ports[host->index], usual);
}

static void check_counters(const struct host_check *host, const struct rdma_port *port)
{
    static const struct {
        const char *name;
        double many;
        double most; /* where it stops counting */
    } counters[] = {
        {"link_downed", 10, 255}, {"symbol_error", 1000, 65535}, {"port_rcv_errors", 1000, 65535}};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        double count = fact_number(host->facts, "rdma/%s/port/%d/counters/%s", port->device,
                                   port->number, counters[i].name);
        if (count >= counters[i].many)
            host_report(host, SEVERITY_NOTE, FINDING_RDMA_LINK_ERRORS,
                        count == counters[i].most
                            ? "it counts no further: clear it with perfquery -R, and if it grows "
                              "again, reseat or replace the cable"
                            : "if it grows during a run, reseat or replace the cable",
                        "%s has link errors: its counter %s is at %.0f", port_name(port).text,
                        counters[i].name, count);
    }
}

/* The rates of the ports in use, over the whole cluster. */
struct rates {
    double usual;
    struct host_groups by_name; /* "mlx5_0:1 200" */
    size_t host_count;
};

static char *name_with_rate(const struct rdma_port *port)
{
    return xformat("%s %g", port_name(port).text, port->gigabits);
}

static void check_rate(const struct host_check *host, const struct rates *rates,
                       const struct rdma_port *port)
{
    if (port->gigabits == 0 || port->gigabits >= rates->usual)
        return;
    AUTO_FREE char *named = name_with_rate(port);
    bool is_by_design = 2 * host_groups_count(&rates->by_name, named) > rates->host_count;
    host_report(
        host, SEVERITY_WARNING, FINDING_RDMA_PORT_DOWN,
        is_by_design
            ? "leave it out of NCCL_IB_HCA"
            : fix_by_hand(host->facts,
                          "reseat or replace its cable, and look at the switch port's speed"),
        "%s runs at %g Gb/s, and its peers at %g", port_name(port).text, port->gigabits,
        rates->usual);
}

static void check_rates(const struct check *check, const struct peers *peers)
{
    AUTO(host_groups) all = {0};
    struct rates rates = {.host_count = peers->with_ports};
    for (size_t i = 0; i < check->host_count; i++)
        for (size_t j = 0; j < peers->ports[i].count; j++) {
            host_groups_adopt(&all, xformat("%g", peers->ports[i].items[j].gigabits), "");
            host_groups_adopt(&rates.by_name, name_with_rate(&peers->ports[i].items[j]), "");
        }
    rates.usual = host_groups_usual_number(&all);
    FOR_EACH_HOST (host, check) {
        bool is_said = rails_were_blamed(host);
        for (size_t j = 0; j < peers->ports[host->index].count && !rdma_disabled_by(host->facts);
             j++) {
            if (!is_said)
                check_rate(host, &rates, &peers->ports[host->index].items[j]);
            check_counters(host, &peers->ports[host->index].items[j]);
        }
    }
    host_groups_release(&rates.by_name);
}

static bool mixes_layers(const struct rdma_ports *ports)
{
    return has_layer(ports, LINK_INFINIBAND) && has_layer(ports, LINK_ROCE);
}

static void check_layer(const struct host_check *host, const struct rdma_ports *ports,
                        const char *usual)
{
    const char *own = link_layer_name(ports->items->layer);
    const char *list = fact_text(host->facts, "env/NCCL_IB_HCA");
    if (mixes_layers(ports) && list)
        host_report(host, SEVERITY_WARNING, FINDING_RDMA_MIXED,
                    "unset NCCL_IB_HCA, or list ports of one kind",
                    "NCCL_IB_HCA=%s takes both InfiniBand and RoCE ports, and NCCL fails where "
                    "it pairs one with the other",
                    list);
    else if (!mixes_layers(ports) && strcmp(own, usual) != 0)
        host_report(host, if_nccl_joins_others(host), FINDING_RDMA_MIXED,
                    "bring up ports of the other hosts' kind, or leave it out with --exclude",
                    "NCCL would use %s here and %s on other hosts, and cannot join them", own,
                    usual);
}

static void check_layers(const struct check *check, const struct peers *peers)
{
    AUTO(host_groups) layers = {0};
    for (size_t i = 0; i < check->host_count; i++)
        if (host_uses_rdma(check->hosts[i].facts) && !mixes_layers(&peers->ports[i]))
            host_groups_add(&layers, link_layer_name(peers->ports[i].items->layer), "");
    FOR_EACH_HOST (host, check)
        if (host_uses_rdma(host->facts))
            check_layer(host, &peers->ports[host->index], host_groups_usual(&layers));
}

void check_rdma_ports(const struct check *check, const struct peers *peers)
{
    check_counts(check, peers);
    check_rates(check, peers);
    check_layers(check, peers);
}
