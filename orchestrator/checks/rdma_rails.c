/* Whether each GPU's own adapter works, and is used. It needs no healthy peer to compare with. */
#include <string.h>

#include "common/hostlist.h"
#include "common/units.h"
#include "hardware/interfaces.h"
#include "hardware/machine.h"
#include "hardware/roles.h"
#include "machine_rules.h"

#define TO_DO_WITHOUT "to do without, name the other ports in NCCL_IB_HCA in [env]"

enum defect {
    DEFECT_DOWN,
    DEFECT_NO_MANAGER,
    DEFECT_NO_ACCESS,
    DEFECT_NO_ADDRESS,
    DEFECT_SLOW,
    DEFECT_NONE,
};

/* The rails that a host's ranks should have. */
struct own_rails {
    struct port_roles roles;
    struct rdma_ports wanted;
    bool list_is_meant; /* the cluster file sets NCCL_IB_HCA, and so gives up the others */
};

struct review {
    struct own_rails *hosts;
    struct host_groups defects; /* counts the hosts on which a port has one */
};

static enum defect defect_of(const struct facts *facts, const struct own_rails *rails,
                             const struct rdma_port *port)
{
    if (!port->is_active)
        return port_awaits_manager(facts, port) && port->layer == LINK_INFINIBAND
                   ? DEFECT_NO_MANAGER
                   : DEFECT_DOWN;
    /* An obstacle to all ports is for the rules on whether RDMA is in use. */
    if (port_obstacle(facts, port) != RDMA_CLEAR && host_uses_rdma(facts))
        return DEFECT_NO_ACCESS;
    if (!port_has_address(facts, port))
        return DEFECT_NO_ADDRESS;
    return port->gigabits > 0 && port->gigabits < rails->roles.gigabits ? DEFECT_SLOW : DEFECT_NONE;
}

static char *defect_key(const struct rdma_port *port, enum defect defect)
{
    return xformat("%s %d", port_name(port).text, defect);
}

static bool any_is_active(const struct rdma_ports *ports)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].is_active)
            return true;
    return false;
}

/* A machine that stands alone needs no cables. */
static struct own_rails own_rails_of(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    const struct cluster *cluster = host->check->cluster;
    if (rdma_disabled_by(facts) || cluster->is_lab)
        return (struct own_rails){0};
    struct own_rails rails = {port_roles_of(facts),
                              .list_is_meant =
                                  file_passes(host, only_run(host->check), "NCCL_IB_HCA")};
    if (cluster->host_count == 1 && (machine_is_container(facts) || !host_uses_rdma(facts) ||
                                     !any_is_active(&rails.roles.rails)))
        return rails;
    rails.wanted = ports_listed(&rails.roles.rails,
                                rails.list_is_meant ? fact_text(facts, "env/NCCL_IB_HCA") : NULL);
    AUTO(string_list) installed = gpus_on_the_bus(facts);
    if ((size_t)gpu_visible_count(facts) < installed.count)
        ports_keep_serving(facts, &rails.wanted, (size_t)gpu_visible_count(facts));
    return rails;
}

/* "mlx5_[0,3]" */
static char *names_of(const struct rdma_ports *ports)
{
    AUTO(string_list) names = {0};
    for (const struct rdma_port *port = ports->items; port < ports->items + ports->count; port++)
        string_list_add(&names, port->number == 1 ? port->device : port_name(port).text);
    return hostlist_fold(&names);
}

/* "the rail mlx5_5 of GPU 3", "the rails mlx5_[0,3] of GPUs 0, 1" */
static char *subject_of(const struct facts *facts, const struct rdma_ports *ports)
{
    AUTO(string_list) gpus = {0};
    for (int gpu = 0; gpu < gpu_count(facts); gpu++) {
        bool is_beside = false;
        for (size_t i = 0; i < ports->count && !is_beside; i++)
            is_beside = port_is_beside(facts, &ports->items[i], gpu);
        if (is_beside)
            string_list_addf(&gpus, "%d", gpu);
    }
    AUTO_FREE char *names = names_of(ports);
    AUTO_FREE char *numbers = string_list_join(&gpus, ", ");
    return gpus.count ? xformat("the rail%s %s of GPU%s %s", plural(ports->count), names,
                                plural(gpus.count), numbers)
                      : xformat("the rail%s %s", plural(ports->count), names);
}

static char *fix_for_link(const struct facts *facts, const struct rdma_ports *ports,
                          bool is_everywhere)
{
    const struct rdma_port *first = ports->items;
    const char *physical = rdma_port_fact(facts, first, "phys_state");
    const char *look = is_everywhere ? "every host has this fault, so look at the leaf switch"
                                     : "look at the cable and the switch port";
    if (gpu_is_gb10(facts))
        return xstrdup("join the hosts' QSFP sockets with a cable, and bring the interfaces up");
    if (first->is_active || !first->netdev || first->layer != LINK_ROCE || !physical ||
        strcmp(physical, "Disabled") != 0 || machine_is_container(facts))
        return xstrdup(fix_by_hand(facts, look));
    AUTO_FREE char *command = interface_command(first->netdev, "up");
    return xformat("run `%s`%s; if the link stays down, %s", command,
                   ports->count > 1 ? ", and the same for the others" : "",
                   fix_by_hand(facts, look));
}

static char *fix_for_address(const struct rdma_ports *ports)
{
    AUTO(string_list) names = {0};
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].netdev)
            string_list_add(&names, ports->items[i].netdev);
    AUTO_FREE char *list = string_list_join(&names, ", ");
    return xformat("give %s an IP address, or wait for what does that after a boot",
                   names.count ? list : "each one's interface");
}

/* What the ports do or are, and the fix. */
static struct reason reason_of_defect(const struct facts *facts, const struct own_rails *rails,
                                      const struct rdma_ports *ports, enum defect defect,
                                      bool is_everywhere)
{
    const struct rdma_port *first = ports->items;
    const char *state = rdma_port_fact(facts, first, "state");
    const char *physical = rdma_port_fact(facts, first, "phys_state");
    bool are_several = ports->count > 1;
    if (defect == DEFECT_NO_ADDRESS)
        return (struct reason){xformat("%s no IP address", are_several ? "have" : "has"),
                               fix_for_address(ports)};
    if (defect == DEFECT_SLOW)
        return (struct reason){xformat("%s at %g Gb/s, and the others at %g",
                                       are_several ? "run" : "runs", first->gigabits,
                                       rails->roles.gigabits),
                               fix_for_link(facts, ports, is_everywhere)};
    if (defect == DEFECT_NO_ACCESS) {
        AUTO(reason) obstacle = reason_of_obstacle(facts, first);
        return (struct reason){xformat("cannot be used: %s", obstacle.text), TAKE(obstacle.fix)};
    }
    return (struct reason){
        xformat("%s %s (%s)", are_several ? "are" : "is", state ? state : "in an unknown state",
                physical ? physical : "link unknown"),
        defect == DEFECT_DOWN
            ? fix_for_link(facts, ports, is_everywhere)
            : xstrdup(fix_by_hand(facts, "start a subnet manager on the fabric (`sudo systemctl "
                                         "start opensm`), or see that it admits the port"))};
}

static void report_defect(const struct host_check *host, const struct review *review,
                          enum defect defect)
{
    const struct facts *facts = host->facts;
    const struct own_rails *rails = &review->hosts[host->index];
    AUTO(rdma_ports) ports = {0};
    bool is_everywhere = host->check->host_count > 1;
    for (size_t i = 0; i < rails->wanted.count; i++) {
        if (defect_of(facts, rails, &rails->wanted.items[i]) != defect)
            continue;
        AUTO_FREE char *key = defect_key(&rails->wanted.items[i], defect);
        *APPEND(ports.items, ports.count) = rails->wanted.items[i];
        is_everywhere &= host_groups_count(&review->defects, key) == host->check->host_count;
    }
    if (!ports.count)
        return;
    AUTO(reason) reason = reason_of_defect(facts, rails, &ports, defect, is_everywhere);
    AUTO(rdma_ports) listed = ports_listed(&ports, fact_text(facts, "env/NCCL_IB_HCA"));
    AUTO_FREE char *subject = subject_of(facts, &ports);
    AUTO_FREE char *fix = defect == DEFECT_NO_ACCESS ? xstrdup(reason.fix)
                          : ports.count < rails->wanted.count
                              ? xformat("%s; " TO_DO_WITHOUT, reason.fix)
                              : xformat("%s; " SOCKETS_ON_PURPOSE, reason.fix);
    /* Sparks are sold without the cable. */
    host_report(host,
                error_if(listed.count && !gpu_is_gb10(facts) && host_joins_others(host, NULL)),
                defect == DEFECT_NO_ADDRESS  ? FINDING_RDMA_GID
                : defect == DEFECT_NO_ACCESS ? FINDING_RDMA_UNAVAILABLE
                                             : FINDING_RDMA_PORT_DOWN,
                fix, "%s %s", subject, reason.text);
}

/* A cloud's own rule counts its devices. */
static void check_missing_adapters(const struct host_check *host, const struct own_rails *rails)
{
    size_t missing = rails->roles.missing_adapters;
    if (missing && rails->wanted.count == rails->roles.rails.count && !rails->list_is_meant &&
        !cloud_network_of(host->facts).fabric)
        host_report(host, if_nccl_joins_others(host), FINDING_RDMA_PORT_DOWN,
                    fix_by_hand(host->facts,
                                "look for it in `lspci -d 15b3:` and `sudo dmesg`, and power the "
                                "host off and on; if it was built so, name the ports in "
                                "NCCL_IB_HCA in [env]"),
                    "%zu of the GPUs' adapters %s missing, beside %zu rails", missing,
                    missing == 1 ? "is" : "are", rails->roles.rails.count);
}

static void check_list(const struct host_check *host, const struct own_rails *rails)
{
    const struct facts *facts = host->facts;
    const char *list = fact_text(facts, "env/NCCL_IB_HCA");
    if (!list || !rails->roles.rails.count)
        return;
    AUTO(rdma_ports) taken = ports_listed(&rails->roles.rails, list);
    AUTO(rdma_ports) selected = rdma_ports_selected(facts);
    AUTO(rdma_ports) left_out = {0};
    for (size_t i = 0; i < rails->wanted.count; i++)
        if (rails->wanted.items[i].is_active && !ports_contain(&taken, &rails->wanted.items[i]))
            *APPEND(left_out.items, left_out.count) = rails->wanted.items[i];
    AUTO_FREE char *setting = setting_text(facts, "NCCL_IB_HCA");
    AUTO_FREE char *instead = names_of(&selected);
    AUTO_FREE char *subject = subject_of(facts, &left_out);
    static const char fix[] = "unset NCCL_IB_HCA; if it is meant, put it in [env]";
    if (selected.count && !taken.count)
        host_report(host, error_if(!rails->list_is_meant && host_joins_others(host, NULL)),
                    FINDING_ENV_INVALID, rails->list_is_meant ? "take it out of [env]" : fix,
                    "%s takes none of the GPUs' rails, so a job would run on %s, which is for "
                    "storage or the front end",
                    setting, instead);
    else if (selected.count && left_out.count)
        host_report(host, SEVERITY_WARNING, FINDING_ENV_INVALID, fix, "%s leaves out %s", setting,
                    subject);
}

void check_own_rails(const struct check *check)
{
    AUTO_FREE struct own_rails *hosts = xcalloc(check->host_count, sizeof(*hosts));
    struct review review = {.hosts = hosts};
    FOR_EACH_HOST (host, check) {
        const struct own_rails *rails = &hosts[host->index];
        hosts[host->index] = own_rails_of(host);
        for (size_t i = 0; i < rails->wanted.count; i++) {
            const struct rdma_port *port = &rails->wanted.items[i];
            host_groups_adopt(&review.defects,
                              defect_key(port, defect_of(host->facts, rails, port)), "");
        }
    }
    FOR_EACH_HOST (host, check) {
        for (enum defect defect = 0; defect < DEFECT_NONE; defect++)
            report_defect(host, &review, defect);
        check_missing_adapters(host, &hosts[host->index]);
        check_list(host, &hosts[host->index]);
        port_roles_release(&hosts[host->index].roles);
        rdma_ports_release(&hosts[host->index].wanted);
    }
    host_groups_release(&review.defects);
}

bool rails_were_blamed(const struct host_check *host)
{
    if (!host_has_finding(host, FINDING_RDMA_PORT_DOWN) &&
        !host_has_finding(host, FINDING_RDMA_GID) &&
        !host_has_finding(host, FINDING_RDMA_UNAVAILABLE))
        return false;
    AUTO(port_roles) roles = port_roles_of(host->facts);
    return roles.rails.count || cloud_network_of(host->facts).fabric;
}
