/* A host's system, software and network cards. */
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/text.h"
#include "hardware/gpus.h"
#include "hardware/link_rates.h"
#include "hardware/roles.h"
#include "model/host_groups.h"
#include "plan/network.h"
#include "report/overview.h"

/* A line "NAMES: value" for each group. */
static char *list_groups(const struct host_groups *variants)
{
    struct buffer text = {0};
    for (size_t i = 0; i < variants->count; i++) {
        AUTO_FREE char *names = hostlist_fold(&variants->groups[i].hosts);
        buffer_printf(&text, "%s%s: %s", i ? "\n" : "", names, variants->groups[i].value);
    }
    return text.size ? buffer_take(&text) : xstrdup("none");
}

static char *system_of(const struct checked_host *host, UNUSED const char *prefix)
{
    const char *name = fact_text(host->facts, "system/os");
    const char *image = fact_text(host->facts, "container/image");
    struct buffer text = {0};
    if (name)
        buffer_printf(&text, "%s%s", name,
                      fact_number(host->facts, "system/virtual") == 1 ? ", in a VM" : "");
    if (image)
        buffer_printf(&text, "%sthe image %s (%s), under %s", name ? "\n" : "", image,
                      fact_text(host->facts, "container/id"),
                      fact_text(host->facts, "container/engine"));
    return text.data;
}

static char *platform_of(const struct checked_host *host, UNUSED const char *prefix)
{
    const char *processor = host->facts->platform.arch;
    const char *glibc = fact_text(host->facts, "system/glibc");
    return glibc ? xformat("%s, glibc %s", processor, glibc) : xstrdup(processor);
}

static char *kernel_of(const struct checked_host *host, UNUSED const char *prefix)
{
    return xstrdup_optional(fact_text(host->facts, "system/kernel"));
}

static char *cpus_of(const struct checked_host *host, UNUSED const char *prefix)
{
    return xstrdup_optional(fact_text(host->facts, "system/cpus"));
}

static char *describe_gpu(const struct facts *facts, int gpu)
{
    const char *architecture = fact_text(facts, "gpu/%d/architecture", gpu);
    double bytes = fact_number(facts, "gpu/%d/memory", gpu);
    struct buffer text = {0};
    buffer_append_text(&text,
                       fact_text_or(facts, "NVIDIA GPU of unknown model", "gpu/%d/name", gpu));
    if (architecture)
        buffer_printf(&text, ", %s", architecture);
    if (bytes > 0)
        buffer_printf(&text, ", %.0f GiB", bytes / (1 << 30));
    return buffer_take(&text);
}

char *overview_gpus(const struct facts *facts)
{
    int count = gpu_count(facts);
    AUTO(host_groups) models = {0};
    struct buffer text = {0};
    for (int gpu = 0; gpu < count; gpu++)
        host_groups_adopt(&models, describe_gpu(facts, gpu), "");
    for (size_t i = 0; i < models.count; i++)
        buffer_printf(&text, "%s%zu × %s", i ? " + " : "", models.groups[i].hosts.count,
                      models.groups[i].value);
    if (!count && facts->has_gpu)
        buffer_printf(&text, "%d × NVIDIA GPU of unknown model", facts->usable_gpus);
    else if (facts->usable_gpus < count)
        buffer_printf(&text, "; ranks can use %d", facts->usable_gpus);
    return text.size ? buffer_take(&text) : xstrdup("none");
}

static char *gpus_of(const struct checked_host *host, UNUSED const char *prefix)
{
    return overview_gpus(host->facts);
}

static char *driver_of(const struct checked_host *host, UNUSED const char *prefix)
{
    const char *version = fact_text(host->facts, "driver/version");
    if (!version)
        return xstrdup("none");
    return xformat("%s%s", version,
                   fact_number(host->facts, "driver/open") == 1 ? ", open kernel modules" : "");
}

static char *cuda_of(const struct checked_host *host, UNUSED const char *prefix)
{
    const char *driver = fact_text(host->facts, "driver/cuda");
    const char *toolkit = fact_text(host->facts, "cuda/version");
    struct buffer text = {0};
    if (driver)
        buffer_printf(&text, "the driver runs up to %s", driver);
    if (toolkit)
        buffer_printf(&text, "%stoolkit %s", driver ? "; " : "", toolkit);
    return text.size || host->facts->has_gpu ? text.data : xstrdup("none");
}

/* Homes differ between users, so a path under the prefix is told from there. */
static char *software_of(const struct checked_host *host, const char *name, const char *prefix)
{
    const char *version = fact_text(host->facts, "%s/version", name);
    const char *path = fact_text(host->facts, "%s/path", name);
    if (!version || !path)
        return xstrdup(version ? version : "none");
    if (prefix && text_starts_with(path, prefix))
        return xformat("%s, from a deploy, in PREFIX%s", version, path + strlen(prefix));
    return xformat("%s, %s", version, path);
}

static void add_local_package(const struct checked_host *host, const char *name,
                              struct buffer *text)
{
    const char *to_bring = fact_text(host->facts, "offered/%s", name);
    if (to_bring)
        buffer_printf(text, "\na deploy would bring %s", to_bring);
}

static char *nccl_of(const struct checked_host *host, const char *prefix)
{
    AUTO_FREE char *library = software_of(host, "nccl", prefix);
    const char *architectures = fact_text(host->facts, "nccl/architectures");
    const char *plugin = fact_text_or(host->facts, "none", "nccl/plugin");
    struct buffer text = {0};
    buffer_append_text(&text, library);
    if (architectures)
        buffer_printf(&text, "\nbuilt for %s", architectures);
    if (strcmp(plugin, "none") != 0)
        buffer_printf(&text, "\nplug-in %s", plugin);
    add_local_package(host, "nccl", &text);
    return buffer_take(&text);
}

static char *mpi_of(const struct checked_host *host, const char *prefix)
{
    AUTO_FREE char *present = software_of(host, "mpi", prefix);
    struct buffer text = {0};
    buffer_append_text(&text, present);
    add_local_package(host, "mpi", &text);
    return buffer_take(&text);
}

struct string_list overview_variables(const struct facts *facts)
{
    AUTO(string_list) names = fact_names(facts, "env");
    struct string_list variables = {0};
    string_list_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        if (text_starts_with(names.items[i], "NCCL_") && strcmp(names.items[i], "NCCL_HOSTID") != 0)
            string_list_addf(&variables, "%s=%s", names.items[i],
                             fact_text_or(facts, "", "env/%s", names.items[i]));
    return variables;
}

static char *settings_of(const struct checked_host *host, UNUSED const char *prefix)
{
    AUTO(string_list) variables = overview_variables(host->facts);
    return variables.count ? string_list_join(&variables, "\n") : xstrdup("no NCCL_* variable");
}

static char *describe_interface(const struct checked_host *host, const char *name)
{
    const char *kind = fact_text_or(host->facts, "physical", "net/%s/kind", name);
    double megabits = link_megabits(host, name);
    struct buffer text = {0};
    if (fact_number(host->facts, "net/%s/up", name) == 0)
        return xstrdup("down");
    bool is_virtual = strcmp(kind, "veth") == 0 || strcmp(kind, "other") == 0;
    if (strcmp(kind, "physical") != 0)
        buffer_printf(&text, "%s, ", is_virtual ? "virtual" : kind);
    if (megabits > 0)
        buffer_printf(&text, "%s, ", link_rate_text(megabits).text);
    buffer_printf(&text, "MTU %s", fact_text_or(host->facts, "unknown", "net/%s/mtu", name));
    return buffer_take(&text);
}

static char *network_of(const struct checked_host *host, UNUSED const char *prefix)
{
    const struct address *address = interface_address(host->facts, host->interface);
    if (!address)
        return NULL;
    AUTO_FREE char *subnet = address_subnet(address);
    AUTO_FREE char *details = describe_interface(host, host->interface);
    return xformat("%s on %s: %s", host->interface, subnet, details);
}

static char *nics_of(const struct checked_host *host, UNUSED const char *prefix)
{
    AUTO(string_list) names = fact_names(host->facts, "net");
    AUTO(host_groups) kinds = {0};
    string_list_sort_naturally(&names);
    for (size_t i = 0; i < names.count; i++) {
        const char *kind = fact_text_or(host->facts, "", "net/%s/kind", names.items[i]);
        if (strcmp(kind, "physical") == 0 || strcmp(kind, "bond") == 0)
            host_groups_adopt(&kinds, describe_interface(host, names.items[i]), names.items[i]);
    }
    return list_groups(&kinds);
}

static char *describe_port(const struct facts *facts, const struct port_roles *roles,
                           const struct rdma_port *port)
{
    const char *state = rdma_port_fact(facts, port, "state");
    const char *model = fact_text(facts, "rdma/%s/model", port->device);
    const char *firmware = fact_text(facts, "rdma/%s/firmware", port->device);
    struct buffer text = {0};
    buffer_printf(&text, "%s, ", link_layer_name(port->layer));
    if (port->is_active)
        buffer_printf(&text, "%g Gb/s", port->gigabits);
    else
        buffer_append_text(&text, state ? state : "state unknown");
    if (model)
        buffer_printf(&text, ", %s", model);
    if (firmware)
        buffer_printf(&text, ", firmware %s", firmware);
    if (!ports_contain(&roles->unplaced, port))
        buffer_append_text(&text, ports_contain(&roles->rails, port) ? "; rail" : "; not for jobs");
    return buffer_take(&text);
}

static char *ports_of(const struct checked_host *host, UNUSED const char *prefix)
{
    struct rdma_ports ports = rdma_ports_all(host->facts);
    AUTO(port_roles) roles = port_roles_of(host->facts);
    AUTO(host_groups) kinds = {0};
    for (size_t i = 0; i < ports.count; i++) {
        const struct rdma_port *port = &ports.items[i];
        AUTO_FREE char *name = port->number == 1 ? xstrdup(port->device)
                                                 : xformat("%s:%d", port->device, port->number);
        host_groups_adopt(&kinds, describe_port(host->facts, &roles, port), name);
    }
    free(ports.items);
    return list_groups(&kinds);
}

static char *ofed_of(const struct checked_host *host, UNUSED const char *prefix)
{
    const char *version = fact_text(host->facts, "ofed/version");
    return xstrdup(!version                        ? "none"
                   : strcmp(version, "inbox") == 0 ? "none: the kernel's own drivers"
                                                   : version);
}

const struct overview_topic overview_topics[] = {
    {"gpus", "GPUs", true, gpus_of},
    {"driver", "Driver", false, driver_of},
    {"cuda", "CUDA", false, cuda_of},
    {"nccl", "NCCL", false, nccl_of},
    {"settings", "Settings", false, settings_of},
    {"open_mpi", "Open MPI", false, mpi_of},
    {"system", "System", true, system_of},
    {"platform", "Platform", false, platform_of},
    {"kernel", "Kernel", false, kernel_of},
    {"cpus", "CPUs", false, cpus_of},
    {"network", "Network", true, network_of},
    {"nics", "NICs", false, nics_of},
    {"rdma_ports", "RDMA ports", false, ports_of},
    {"ofed", "OFED", false, ofed_of},
};

const size_t overview_topic_count = COUNT_OF(overview_topics);
