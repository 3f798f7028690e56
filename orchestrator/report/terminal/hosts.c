/* What was seen and changed on the hosts, with equal hosts folded. */
#include "common/buffer.h"
#include "common/probe.h"
#include "common/protocol.h"
#include "hardware/rdma.h"
#include "model/host_groups.h"
#include "report/overview.h"
#include "text.h"

enum {
    LABEL_WIDTH = 12,
    MAX_VARIANTS = 4,
};

#define FIELD(...) print_field(STYLE_PLAIN, LABEL_WIDTH, __VA_ARGS__)

static char *describe_network(const struct checked_host *host)
{
    if (!host->interface)
        return xstrdup("no interface");
    const char *nccl = fact_text(host->facts, "env/NCCL_SOCKET_IFNAME");
    nccl = nccl ? nccl : fact_text(host->facts, FACT_CHOSEN_INTERFACES);
    return xformat("%s, MTU %s%s%s", host->interface,
                   fact_text_or(host->facts, "unknown", "net/%s/mtu", host->interface),
                   nccl ? "; NCCL_SOCKET_IFNAME=" : "", nccl ? nccl : "");
}

static char *describe_rdma(const struct checked_host *host)
{
    char *summary = rdma_summary(host->facts);
    return summary ? summary : xstrdup("none in use");
}

static char *describe_gpus(const struct checked_host *host)
{
    const struct facts *facts = host->facts;
    if (!facts->has_gpu)
        return xstrdup("none");
    int passed = 0;
    for (int ordinal = 0; ordinal < facts->usable_gpus; ordinal++)
        passed += fact_is(facts, PROBE_DONE, "probe/exercise/%d/outcome", ordinal);
    return xformat("%d × %s, driver %s; %d passed an all-reduce of one rank", facts->usable_gpus,
                   fact_text_or(facts, "GPU", "gpu/0/name"),
                   fact_text_or(facts, "unknown", "driver/version"), passed);
}

static char *describe_software(const struct checked_host *host)
{
    const char *nccl = fact_text(host->facts, "nccl/version");
    return xformat(
        "%s%s, %s%s", host->facts->mpirun ? "Open MPI " : "no Open MPI",
        fact_text_or(host->facts, host->facts->mpirun ? "of an artifact" : "", "mpi/version"),
        nccl ? "NCCL " : "no NCCL", nccl ? nccl : "");
}

static char *describe_settings(const struct checked_host *host)
{
    AUTO(string_list) variables = overview_variables(host->facts);
    return xformat("%zu NCCL variable%s, %s nccl.conf", variables.count, plural(variables.count),
                   fact_text(host->facts, "nccl/conf/0/path") ? "with" : "no");
}

static char *describe_system(const struct checked_host *host)
{
    struct size_text shm = overview_shm(host->facts);
    return xformat("%s, /dev/shm %s", fact_text_or(host->facts, "Linux", "system/os"),
                   *shm.text ? shm.text : "of unknown size");
}

static void print_topic(const struct checked_host *hosts, size_t count, const char *label,
                        char *(*describe)(const struct checked_host *host))
{
    AUTO(host_groups) variants = {0};
    for (size_t i = 0; i < count; i++)
        host_groups_adopt(&variants, describe(&hosts[i]), hosts[i].name);
    for (size_t i = 0; i < variants.count && i < MAX_VARIANTS; i++) {
        AUTO_FREE char *names = hostlist_fold(&variants.groups[i].hosts);
        FIELD(i ? "" : label, "%s%s%s", variants.count > 1 ? names : "",
              variants.count > 1 ? ": " : "", variants.groups[i].value);
    }
    if (variants.count > MAX_VARIANTS)
        FIELD("", "and others, which `info` lists");
}

void terminal_checked_hosts(const struct checked_host *hosts, size_t count, size_t connections)
{
    if (count)
        print_gap(STDOUT_FILENO);
    print_topic(hosts, count, "network", describe_network);
    if (connections)
        FIELD("", "%zu TCP connection%s tried, each with a full-size packet", connections,
              plural(connections));
    print_topic(hosts, count, "rdma", describe_rdma);
    print_topic(hosts, count, "gpus", describe_gpus);
    print_topic(hosts, count, "software", describe_software);
    print_topic(hosts, count, "settings", describe_settings);
    print_topic(hosts, count, "system", describe_system);
}

static void print_statuses(json_t *statuses)
{
    AUTO(buffer) line = {0};
    const char *status;
    json_t *names;
    json_object_foreach (statuses, status, names) {
        AUTO_FREE char *hosts = member_hosts(statuses, status);
        if (json_array_size(names))
            buffer_printf(&line, "%s%s: %s", line.size ? "; " : "", status, hosts);
    }
    print_line(STYLE_PLAIN, "%s", buffer_text(&line));
}

void terminal_changes(json_t *changes, json_t *statuses, size_t usable_hosts, bool dry_run)
{
    static const enum style styles[] = {STYLE_GOOD, STYLE_WARNING, STYLE_BAD};
    size_t counts[COUNT_OF(styles)] = {0};
    const char *change;
    json_t *names;
    json_object_foreach (changes, change, names) {
        size_t kind = *change == CHANGE_ADD ? 0 : *change == CHANGE_REMOVE ? 2 : 1;
        AUTO_FREE char *hosts = member_hosts(changes, change);
        counts[kind] += json_array_size(names);
        if (dry_run)
            print_line(styles[kind], "  %s on %s", change, hosts);
        else
            console_note(VERBOSITY_VERBOSE, "  %s on %s", change, hosts);
    }
    if (dry_run && json_object_size(changes))
        SAY("Plan: %zu to add, %zu to change, %zu to remove.\n", counts[0], counts[1], counts[2]);
    else if (dry_run && usable_hosts)
        SAY("No changes on %zu host%s.\n", usable_hosts, plural(usable_hosts));
    else if (usable_hosts)
        print_statuses(statuses);
}
