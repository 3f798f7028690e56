/* Why NCCL does not use RDMA or one port, and the RDMA settings that guides get wrong. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/files.h"
#include "common/text.h"
#include "hardware/gids.h"
#include "hardware/machine.h"
#include "hardware/settings.h"
#include "machine_rules.h"

char *setting_text(const struct facts *facts, const char *name)
{
    const char *origin = setting_origin(facts, name);
    const char *value = fact_text(facts, "env/%s", name);
    return origin ? xformat("%s=%s (in %s)", name, value, origin) : xformat("%s=%s", name, value);
}

void reason_release(struct reason *reason)
{
    free(reason->text);
    free(reason->fix);
}

static struct reason reason_of(const char *text, const char *fix)
{
    return (struct reason){xstrdup(text), xstrdup(fix)};
}

char *fix_for_plugin(const struct facts *facts, const char *plugin)
{
    const char *found = fact_text(facts, "system/net_plugin");
    if (!found)
        return xformat("install %s, and put its folder on LD_LIBRARY_PATH in [env]", plugin);
    AUTO_FREE char *folder = path_parent(found);
    return xformat("it is installed: put %s on LD_LIBRARY_PATH%s in [env]", folder,
                   text_ends_with(found, "-ofi.so") ? ", and NCCL_NET_PLUGIN = ofi," : "");
}

struct reason reason_of_obstacle(const struct facts *facts, const struct rdma_port *port)
{
    static const char install[] = "sudo apt-get install libibverbs1 ibverbs-providers # or dnf "
                                  "install libibverbs, also inside a container";
    switch (port_obstacle(facts, port)) {
    case RDMA_NO_LIBRARY:
        return reason_of("libibverbs.so.1 is not installed", install);
    case RDMA_NO_PROVIDER:
        return reason_of_verbs(facts, port);
    case RDMA_NO_DEVICE_FILE:
        return (struct reason){
            xformat(
                "/dev/infiniband/uverbs* cannot be opened (%s)",
                fact_text_or(facts, "ib_uverbs is not loaded", "rdma/%s/open_error", port->device)),
            xstrdup(
                machine_is_container(facts)
                    ? "start the container with --device /dev/infiniband, or ask its provider for "
                      "that"
                    : "sudo modprobe ib_uverbs && sudo chmod a+rw /dev/infiniband/uverbs* # give a "
                      "container --device /dev/infiniband")};
    default:
        return (struct reason){
            xstrdup("its ports are neither InfiniBand nor RoCE, and no network plug-in is found"),
            fix_for_plugin(facts, "the fabric's plug-in (aws-ofi-nccl for EFA)")};
    }
}

struct reason reason_for_tcp(const struct facts *facts)
{
    AUTO(rdma_ports) active = rdma_ports_active(facts);
    AUTO(rdma_ports) selected = rdma_ports_selected(facts);
    const char *disabler = rdma_disabled_by(facts);
    if (active.count && disabler) {
        AUTO_FREE char *setting = setting_text(facts, disabler);
        const char *also = active.items->layer == LINK_ROCE ? ", and that includes RoCE" : "";
        return (struct reason){xformat("%s turns RDMA off%s", setting, also),
                               xformat("unset %s", disabler)};
    }
    if (selected.count)
        return reason_of_obstacle(facts, selected.items);
    if (active.count && fact_text(facts, "env/NCCL_IB_HCA")) {
        AUTO_FREE char *setting = setting_text(facts, "NCCL_IB_HCA");
        AUTO_FREE char *list = ports_list(&active);
        return (struct reason){xformat("%s matches no active port", setting),
                               xformat("unset NCCL_IB_HCA, or choose from %s", list + 1)};
    }
    if (fact_number(facts, "verbs/idle_adapters") > 0)
        return reason_of(
            "an InfiniBand adapter is on the PCI bus, but /sys/class/infiniband is empty",
            "sudo modprobe -a mlx5_ib ib_uverbs # or install OFED");
    if (fact_text(facts, "ofed/version"))
        return reason_of("no RDMA port that could carry a job is active",
                         "look at the cables, and at `ibstat`");
    return reason_of("there is no RDMA device", "load the adapter's driver, if it has one");
}

bool file_passes(const struct host_check *host, const struct run *run, const char *name)
{
    const struct cluster *cluster = host->check->cluster;
    AUTO_FREE char *assignment = xformat("%s=", name);
    for (size_t i = 0; i < cluster->mpi_args.count; i++)
        if (text_starts_with(cluster->mpi_args.items[i], assignment))
            return true;
    return file_sets(cluster, host->config, run, name);
}

bool rdma_is_declined(const struct host_check *host, const struct run *run)
{
    const char *network = fact_text_or(host->facts, "", "env/NCCL_NET");
    return (nccl_number(host->facts, "NCCL_IB_DISABLE", 0) &&
            file_passes(host, run, "NCCL_IB_DISABLE")) ||
           (strcasecmp(network, "Socket") == 0 && file_passes(host, run, "NCCL_NET"));
}

char *rdma_why_unused(const struct facts *facts)
{
    struct reason reason = reason_for_tcp(facts);
    free(reason.fix);
    return reason.text;
}

static void note(const struct host_check *host, enum finding_id id, const char *name,
                 const char *remark)
{
    AUTO_FREE char *setting = setting_text(host->facts, name);
    AUTO_FREE char *fix = xformat("unset %s", name);
    host_report(host, SEVERITY_NOTE, id, fix, "%s %s", setting, remark);
}

/* An index that is bad on a RoCE port in use is for the rules on addresses. */
static void check_gid_index(const struct host_check *host)
{
    AUTO(rdma_ports) ports = rdma_ports_used(host->facts);
    size_t roce = 0;
    bool is_good = true;
    for (size_t i = 0; i < ports.count; i++)
        if (ports.items[i].layer == LINK_ROCE) {
            roce++;
            is_good &= gid_is_routable(gid_in_use(host->facts, &ports.items[i]));
        }
    if (!roce)
        note(host, FINDING_RDMA_GID, "NCCL_IB_GID_INDEX",
             "does nothing, since no RoCE port is in use. On RoCE it picks an address: 0 is "
             "usually link-local v1, the right one varies, and from 2.21 NCCL finds it by itself");
    else if (is_good && nccl_is_at_least(host->facts, 2, 21, 5))
        note(host, FINDING_RDMA_GID, "NCCL_IB_GID_INDEX",
             "is right today, but indexes move when addresses change, and this NCCL finds the "
             "GID by itself");
}

/* Whether an entry is one device's whole name, such as mlx5_1, and not a family's, such as mlx5. */
static bool means_one_device(const char *entry, const struct rdma_ports *all)
{
    size_t size = strcspn(entry, ":");
    for (size_t i = 0; i < all->count; i++)
        if (strlen(all->items[i].device) == size && !strncmp(all->items[i].device, entry, size))
            return true;
    size_t stem = size;
    while (stem && entry[stem - 1] >= '0' && entry[stem - 1] <= '9')
        stem--;
    return stem && stem < size && entry[stem - 1] == '_';
}

/* The active ports that `entries`, each of which means one device, take besides those. */
static char *ports_caught(const struct rdma_ports *all, const char *entries, const char *exact_list)
{
    struct buffer caught = {0};
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].is_active && port_is_listed(&all->items[i], entries) &&
            !port_is_listed(&all->items[i], exact_list))
            buffer_printf(&caught, "%s%s", caught.size ? ", " : "", all->items[i].device);
    return buffer_take(&caught);
}

static void check_prefixes(const struct host_check *host, const char *list,
                           const struct rdma_ports *all)
{
    bool excludes = *list == '^';
    AUTO(string_list) entries = {0};
    AUTO(string_list) devices = {0};
    text_split(list + excludes, ",", &entries);
    for (size_t i = 0; i < entries.count; i++)
        if (means_one_device(entries.items[i], all))
            string_list_add(&devices, entries.items[i]);
    AUTO_FREE char *joined = string_list_join(&devices, ",");
    AUTO_FREE char *exact = xformat("=%s", list + excludes);
    AUTO_FREE char *caught = ports_caught(all, joined, exact);
    AUTO_FREE char *setting = setting_text(host->facts, "NCCL_IB_HCA");
    AUTO_FREE char *fix = xformat("make it exact: NCCL_IB_HCA = %s%s", excludes ? "^" : "", exact);
    if (devices.count && *caught)
        host_report(host, SEVERITY_WARNING, FINDING_ENV_INVALID, fix,
                    "%s matches by prefix, so it also %s %s", setting,
                    excludes ? "excludes" : "takes", caught);
    else if (devices.count)
        host_report(host, SEVERITY_NOTE, FINDING_ENV_INVALID, fix,
                    "%s matches by prefix, so it would also match a device %.*s0", setting,
                    (int)strcspn(joined, ":,"), joined);
}

/* A list that matches nothing at all is for the rules on whether RDMA is in use. */
static void check_absent(const struct host_check *host, const char *list,
                         const struct rdma_ports *all)
{
    bool is_exact = *list == '=';
    AUTO(string_list) entries = {0};
    AUTO(string_list) absent = {0};
    text_split(list + is_exact, ",", &entries);
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *alone = xformat("%s%s", is_exact ? "=" : "", entries.items[i]);
        bool is_there = false;
        for (size_t j = 0; j < all->count; j++)
            is_there |= port_is_listed(&all->items[j], alone);
        if (!is_there)
            string_list_add(&absent, entries.items[i]);
    }
    AUTO_FREE char *names = string_list_join(&absent, ", ");
    if (absent.count && absent.count < entries.count)
        host_report(
            host, SEVERITY_WARNING, FINDING_ENV_INVALID,
            "unset NCCL_IB_HCA, or give this host its own in [env HOST]; `info` lists the ports",
            "NCCL_IB_HCA names %s, which this host lacks", names);
}

/* The lab turns RDMA off for its hosts, which is nobody's mistake. */
static bool is_disabled_by_lab(const struct host_check *host)
{
    return host->check->cluster->is_lab && !setting_origin(host->facts, "NCCL_IB_DISABLE") &&
           !file_sets(host->check->cluster, host->config, NULL, "NCCL_IB_DISABLE");
}

/* A build from NVIDIA's branch has the variable under an older version number. */
static void check_ring(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    const char *names = fact_text(facts, "nccl/variables");
    bool is_too_old = names && strstr(names, "NCCL_DEBUG")
                          ? !strstr(names, SUBNET_ROUTING)
                          : fact_text(facts, "nccl/version") && !nccl_is_at_least(facts, 2, 30, 7);
    if (fact_text(facts, FACT_CHOSEN_ROUTING) && is_too_old)
        host_report(host, if_nccl_joins_others(host), FINDING_RDMA_TIMEOUT,
                    "name NCCL 2.30.7 or later in [nccl] home, or cable the hosts to a switch",
                    "this NCCL would connect ports that share no cable: the hosts form a ring, and "
                    "it lacks " SUBNET_ROUTING);
}

void check_rdma_settings(const struct host_check *host)
{
    const char *list = fact_text(host->facts, "env/NCCL_IB_HCA");
    AUTO(rdma_ports) all = rdma_ports_all(host->facts);
    bool has_active = false;
    for (size_t i = 0; i < all.count; i++)
        has_active |= all.items[i].is_active;
    if (!has_active && nccl_number(host->facts, "NCCL_IB_DISABLE", 0) && !is_disabled_by_lab(host))
        note(host, FINDING_SOCKET_FALLBACK, "NCCL_IB_DISABLE",
             "changes nothing here, where no RDMA port is active. It is not \"for RoCE\": it "
             "turns RoCE off too, and leaves TCP");
    if (nccl_number(host->facts, "NCCL_IB_GID_INDEX", -1) >= 0)
        check_gid_index(host);
    check_ring(host);
    if (list && list[*list == '^'] != '=')
        check_prefixes(host, list, &all);
    if (list && *list != '^')
        check_absent(host, list, &all);
}
