/* Why NCCL does not use RDMA, or one port, and what to do. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "hardware/settings.h"
#include "rules.h"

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

struct reason reason_of_obstacle(const struct facts *facts, const struct rdma_port *port)
{
    static const char install[] = "sudo apt-get install libibverbs1 ibverbs-providers # or dnf "
                                  "install libibverbs, also inside a container";
    switch (port_obstacle(facts, port)) {
    case RDMA_NO_LIBRARY:
        return reason_of("libibverbs.so.1 is not installed", install);
    case RDMA_NO_PROVIDER:
        return (struct reason){xformat("libibverbs has no provider for %s",
                                       fact_text(facts, "rdma/%s/driver", port->device)),
                               xstrdup(install)};
    case RDMA_NO_DEVICE_FILE:
        return (struct reason){
            xformat(
                "/dev/infiniband/uverbs* cannot be opened (%s)",
                fact_text_or(facts, "ib_uverbs is not loaded", "rdma/%s/open_error", port->device)),
            xstrdup("sudo modprobe ib_uverbs && sudo chmod a+rw /dev/infiniband/uverbs* # give a "
                    "container --device /dev/infiniband")};
    default:
        return reason_of(
            "its ports are neither InfiniBand nor RoCE, and no network plug-in is found",
            "install the fabric's plug-in (aws-ofi-nccl for EFA), and put its folder "
            "on LD_LIBRARY_PATH in [env]");
    }
}

static struct reason reason_of_disabling(const struct facts *facts, const struct rdma_ports *active)
{
    const char *name = rdma_disabled_by(facts);
    AUTO_FREE char *setting = setting_text(facts, name);
    struct reason reason = {xformat("%s turns RDMA off%s", setting,
                                    active->count && active->items->layer == LINK_ROCE
                                        ? ", and that includes RoCE"
                                        : ""),
                            xformat("unset %s", name)};
    return reason;
}

static struct reason reason_of_list(const struct facts *facts, const struct rdma_ports *active)
{
    AUTO_FREE char *setting = setting_text(facts, "NCCL_IB_HCA");
    AUTO_FREE char *list = ports_list(active);
    struct reason reason = {xformat("%s matches no active port", setting),
                            xformat("unset NCCL_IB_HCA, or choose from %s", list + 1)};
    return reason;
}

static struct reason reason_among(const struct facts *facts, const struct rdma_ports *active,
                                  const struct rdma_ports *selected)
{
    if (active->count && rdma_disabled_by(facts))
        return reason_of_disabling(facts, active);
    if (selected->count)
        return reason_of_obstacle(facts, selected->items);
    if (active->count && fact_text(facts, "env/NCCL_IB_HCA"))
        return reason_of_list(facts, active);
    if (fact_number(facts, "verbs/idle_adapters") > 0)
        return reason_of(
            "an InfiniBand adapter is on the PCI bus, but /sys/class/infiniband is empty",
            "sudo modprobe -a mlx5_ib ib_uverbs # or install OFED");
    if (fact_text(facts, "ofed/version"))
        return reason_of("no RDMA port is active", "look at the cables, and at `ibstat`");
    return reason_of("there is no RDMA device", "load the adapter's driver, if it has one");
}

struct reason reason_for_tcp(const struct facts *facts)
{
    AUTO(rdma_ports) active = rdma_ports_active(facts);
    AUTO(rdma_ports) selected = rdma_ports_selected(facts);
    return reason_among(facts, &active, &selected);
}

static bool file_sets(const struct cluster *cluster, const struct host *host, const struct run *run,
                      const char *name)
{
    size_t count;
    AUTO_FREE struct variable *variables = cluster_variables(cluster, host, run, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(variables[i].name, name) == 0)
            return true;
    AUTO_FREE char *assignment = xformat("%s=", name);
    for (size_t i = 0; i < cluster->mpi_args.count; i++)
        if (text_starts_with(cluster->mpi_args.items[i], assignment))
            return true;
    return false;
}

bool rdma_is_declined(const struct cluster *cluster, const struct checked_host *host,
                      const struct run *run)
{
    const char *network = fact_text_or(host->facts, "", "env/NCCL_NET");
    return (nccl_number(host->facts, "NCCL_IB_DISABLE", 0) &&
            file_sets(cluster, host->host, run, "NCCL_IB_DISABLE")) ||
           (strcasecmp(network, "Socket") == 0 && file_sets(cluster, host->host, run, "NCCL_NET"));
}

char *rdma_why_unused(const struct facts *facts)
{
    struct reason reason = reason_for_tcp(facts);
    free(reason.fix);
    return reason.text;
}
