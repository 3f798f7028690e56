/* Whom to blame for the RDMA packets that were lost. deploy/verbs.h lists the facts. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/name_table.h"
#include "hardware/cliques.h"
#include "hardware/gids.h"
#include "hardware/interfaces.h"
#include "rules.h"

enum {
    SMALLEST_MTU = 256,
    ROCE_OVERHEAD = 104, /* enough for the headers of IPv6, UDP and RDMA */
    PLAIN_MTU = 1500,
};

/* In the order in which they are blamed. A link that loses all packets says nothing of the MTU. */
enum loss {
    LOSS_ALL,
    LOSS_LARGE,
    LOSS_NONE,
};

struct link {
    size_t peer;
    enum loss loss;
    double arrived;
    const char *error;
};

struct tested_port {
    struct host_check host;
    struct rdma_port port;
    enum severity severity;
    bool lacks_address; /* beside a namesake that has one */
    struct link *links;
    size_t link_count;
};

struct trial {
    struct tested_port *ports;
    size_t count;
    struct name_table by_name;
};

static char *key_of(const char *host, const char *port)
{
    return xformat("%s/%s", host, port);
}

static const char *rail_fact(const struct tested_port *tested, const char *name)
{
    return fact_text(tested->host.facts, "rails/%s/%s", port_name(&tested->port).text, name);
}

static void add_ports(struct trial *trial, const struct host_check *host)
{
    AUTO(string_list) names = fact_names(host->facts, "rails");
    AUTO(rdma_ports) ports = names.count ? rdma_ports_all(host->facts) : (struct rdma_ports){0};
    for (size_t i = 0; i < ports.count; i++) {
        AUTO_FREE char *key = key_of(host->name, port_name(&ports.items[i]).text);
        if (string_list_contains(&names, port_name(&ports.items[i]).text) &&
            name_table_add(&trial->by_name, key, &(size_t){trial->count}))
            *APPEND(trial->ports, trial->count) =
                (struct tested_port){*host, ports.items[i], .severity = SEVERITY_WARNING};
    }
}

static struct link one_way(const struct tested_port *from, const struct tested_port *to)
{
    AUTO_FREE char *path = xformat("rails/%s/to/%s/%s", port_name(&from->port).text, to->host.name,
                                   port_name(&to->port).text);
    return (struct link){.arrived = fact_number(from->host.facts, "%s/arrived", path),
                         .error = fact_text(from->host.facts, "%s/error", path)};
}

/* An end that gives up stops answering, so one small packet either way shows that there is a path.
 */
static struct link both_ways(const struct tested_port *one, const struct tested_port *other)
{
    struct link out = one_way(one, other);
    struct link back = one_way(other, one);
    bool out_tells = out.error && (out.arrived > 0 || !back.error || !(back.arrived > 0));
    struct link link = out_tells ? out : back;
    link.loss = !link.error ? LOSS_NONE : link.arrived >= SMALLEST_MTU ? LOSS_LARGE : LOSS_ALL;
    return link;
}

static bool has_address(const struct tested_port *tested)
{
    return tested->port.layer != LINK_ROCE || gid_best(tested->host.facts, &tested->port).address;
}

static void add_links(const struct trial *trial, struct tested_port *tested)
{
    struct port_name name = port_name(&tested->port);
    AUTO(string_list) hosts = fact_names(tested->host.facts, "rails/%s/to", name.text);
    for (size_t i = 0; i < hosts.count; i++) {
        AUTO(string_list) ports =
            fact_names(tested->host.facts, "rails/%s/to/%s", name.text, hosts.items[i]);
        for (size_t j = 0, peer; j < ports.count; j++) {
            AUTO_FREE char *key = key_of(hosts.items[i], ports.items[j]);
            if (!name_table_find(&trial->by_name, key, &peer))
                continue;
            struct link link = both_ways(tested, &trial->ports[peer]);
            link.peer = peer;
            if (link.loss == LOSS_ALL && has_address(tested) != has_address(&trial->ports[peer]))
                tested->lacks_address = !has_address(tested);
            else
                *APPEND(tested->links, tested->link_count) = link;
        }
    }
}

/* A fault is an error where some run would send over the port. */
static void weigh_for_run(struct trial *trial, const struct check *view, const struct run *run)
{
    FOR_EACH_HOST (host, view) {
        if (!host_joins_others(host, run))
            continue;
        AUTO(rdma_ports) ports =
            rdma_ports_serving(host->facts, (size_t)gpu_visible_count(host->facts));
        for (size_t i = 0, index; i < ports.count; i++) {
            AUTO_FREE char *key = key_of(host->name, port_name(&ports.items[i]).text);
            if (name_table_find(&trial->by_name, key, &index))
                trial->ports[index].severity = SEVERITY_ERROR;
        }
    }
}

/* Of the links that could have shown this loss, the share that did. */
static double share_lost(const struct tested_port *tested, enum loss loss)
{
    double lost = 0;
    double tried = 0;
    for (size_t i = 0; i < tested->link_count; i++) {
        lost += tested->links[i].loss == loss;
        tried += tested->links[i].loss >= loss;
    }
    return lost > 0 ? lost / tried : 0;
}

struct accusation {
    const struct link *link; /* NULL: the port is not to blame */
    bool is_whole_rail;      /* none of its namesakes does better */
    bool is_all_links;
};

/* A bad link is laid to the end that loses more, or to both where nothing tells them apart. */
static struct accusation accuse(const struct trial *trial, const struct tested_port *tested,
                                enum loss loss)
{
    double share = share_lost(tested, loss);
    struct accusation accusation = {.is_whole_rail = share == 1, .is_all_links = share == 1};
    for (const struct link *link = tested->links; link < tested->links + tested->link_count;
         link++) {
        double peer_share = share_lost(&trial->ports[link->peer], loss);
        if (link->loss != loss)
            continue;
        if (share >= peer_share && !accusation.link)
            accusation.link = link;
        accusation.is_whole_rail &= peer_share == 1;
    }
    return accusation;
}

static const char *interface_of(const struct tested_port *tested)
{
    const char *netdev = gid_in_use(tested->host.facts, &tested->port).netdev;
    return netdev ? netdev : tested->port.netdev ? tested->port.netdev : "its interface";
}

static char *fix_for_path(const struct tested_port *tested, struct accusation accusation)
{
    const char *where = accusation.is_whole_rail  ? "the rail's switches"
                        : accusation.is_all_links ? "its cable and switch port"
                                                  : "the switches between the two";
    if (tested->port.layer != LINK_ROCE)
        return xformat("look at %s with `ibdiagnet`; the ports must be in one fabric, and in the "
                       "partition of NCCL_IB_PKEY or NCCL_IB_PKEY_VALUE",
                       where);
    return xformat("compare the address, netmask and routes of %s with its peers', and look at %s: "
                   "they need one VLAN or a route, and must pass UDP port 4791",
                   interface_of(tested), where);
}

static void report_unreachable(const struct trial *trial, const struct tested_port *tested,
                               struct accusation accusation)
{
    AUTO_FREE char *fix = fix_for_path(tested, accusation);
    AUTO_FREE char *whom = accusation.is_whole_rail ? xstrdup("on any other host")
                           : accusation.is_all_links
                               ? xstrdup("on the other hosts, which reach each other")
                               : xformat("on %s, though it reaches others",
                                         trial->ports[accusation.link->peer].host.name);
    host_report(&tested->host, tested->severity, FINDING_RDMA_TIMEOUT, fix,
                "%s cannot reach the same rail %s (%s)", port_name(&tested->port).text, whom,
                accusation.link->error);
}

static char *fix_for_mtu(const struct tested_port *tested, double arrived, double wanted)
{
    if (tested->port.layer != LINK_ROCE)
        return xstrdup(
            "look at the MTU of the switch ports and of the partition, with `ibdiagnet`");
    double fitting = arrived + ROCE_OVERHEAD;
    AUTO_FREE char *lower =
        interface_command(interface_of(tested), "mtu %.0f", arrived == 1024 ? PLAIN_MTU : fitting);
    return xformat("raise the MTU of the switch ports on the way to %.0f or more; until then, "
                   "`%s` makes the packets fit",
                   wanted + ROCE_OVERHEAD, lower);
}

static void report_small_mtu(const struct trial *trial, const struct tested_port *tested,
                             struct accusation accusation)
{
    const struct tested_port *peer = &trial->ports[accusation.link->peer];
    double wanted =
        fmin(fact_number(tested->host.facts, "rails/%s/mtu", port_name(&tested->port).text),
             fact_number(peer->host.facts, "rails/%s/mtu", port_name(&peer->port).text));
    AUTO_FREE char *fix = fix_for_mtu(tested, accusation.link->arrived, wanted);
    host_report(&tested->host, tested->severity, FINDING_MTU_MISMATCH, fix,
                "full-size RDMA packets between %s and %s are lost: those of %.0f bytes pass, and "
                "NCCL sends %.0f",
                port_name(&tested->port).text,
                accusation.is_all_links ? "the other hosts" : peer->host.name,
                accusation.link->arrived, wanted);
}

static void report_failure(const struct tested_port *tested, const char *failure)
{
    bool lacks_memory = strstr(failure, strerror(ENOMEM));
    host_report(&tested->host, tested->severity, FINDING_RDMA_UNAVAILABLE,
                lacks_memory ? "raise the limit on locked memory (`ulimit -l`)"
                             : "look at `ibv_devinfo` and `sudo dmesg`",
                "%s can make no RDMA connection (%s)", port_name(&tested->port).text, failure);
}

static void check_port(const struct trial *trial, const struct tested_port *tested)
{
    struct port_name name = port_name(&tested->port);
    struct accusation unreachable = accuse(trial, tested, LOSS_ALL);
    struct accusation small_mtu = accuse(trial, tested, LOSS_LARGE);
    if (rail_fact(tested, "failure")) {
        report_failure(tested, rail_fact(tested, "failure"));
    } else if (rail_fact(tested, "untested")) {
        host_report(&tested->host, SEVERITY_UNKNOWN, FINDING_RDMA_TIMEOUT,
                    "try the port with ib_write_bw", "no packet was sent over %s: %s", name.text,
                    rail_fact(tested, "untested"));
    } else if (tested->lacks_address) {
        AUTO_FREE char *fix =
            xformat("give %s an address in its rail's subnet", interface_of(tested));
        host_report(&tested->host, tested->severity, FINDING_RDMA_GID, fix,
                    "%s has no IP address, so it cannot reach the same rail on other hosts",
                    name.text);
    } else if (unreachable.link) {
        report_unreachable(trial, tested, unreachable);
    } else if (small_mtu.link) {
        report_small_mtu(trial, tested, small_mtu);
    }
}

void check_rails(const struct check *check)
{
    struct trial trial = {0};
    FOR_EACH_HOST (host, check)
        add_ports(&trial, host);
    /* A run that stays on NVLink meets no fault of the network. */
    struct cluster networked = *check->cluster;
    AUTO_FREE struct run *runs = xcalloc(networked.run_count + 1, sizeof(*runs));
    networked.runs = runs;
    networked.run_count = 0;
    for (size_t i = 0; i < check->cluster->run_count; i++) {
        const struct run *run = &check->cluster->runs[i];
        AUTO(run_view) view = run_view_make(check, run);
        if (nvlink_joins(view.check.hosts, view.check.host_count))
            continue;
        runs[networked.run_count++] = *run;
        if (trial.count)
            weigh_for_run(&trial, &view.check, run);
    }
    struct check of_network = *check;
    of_network.cluster = &networked;
    FOR_EACH_HOST (host, &of_network)
        check_verbs(host);
    for (size_t i = 0; i < trial.count; i++)
        add_links(&trial, &trial.ports[i]);
    for (size_t i = 0; i < trial.count; i++)
        check_port(&trial, &trial.ports[i]);
    for (size_t i = 0; i < trial.count; i++)
        free(trial.ports[i].links);
    free(trial.ports);
    name_table_release(&trial.by_name, NULL);
}
