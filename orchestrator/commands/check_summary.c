#include "check_summary.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/console.h"
#include "common/hostlist.h"
#include "common/probe.h"
#include "common/units.h"
#include "hardware/rdma.h"
#include "model/host_groups.h"
#include "model/json.h"
#include "report/overview.h"

enum {
    MAX_VARIANTS = 4
};

static char *describe_network(const struct checked_host *host)
{
    if (!host->interface)
        return xstrdup("no interface");
    const char *nccl = fact_text(host->facts, "env/NCCL_SOCKET_IFNAME");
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
    struct string_list variables = overview_variables(host->facts);
    char *text =
        xformat("%zu NCCL variable%s, %s nccl.conf", variables.count, plural(variables.count),
                fact_text(host->facts, "nccl/conf/0/path") ? "with" : "no");
    string_list_release(&variables);
    return text;
}

static char *describe_system(const struct checked_host *host)
{
    struct size_text shm = overview_shm(host->facts);
    return xformat("%s, /dev/shm %s", fact_text_or(host->facts, "Linux", "system/os"),
                   *shm.text ? shm.text : "of unknown size");
}

static const struct topic {
    const char *name;
    char *(*describe)(const struct checked_host *host);
} topics[] = {
    {"network", describe_network},   {"rdma", describe_rdma},         {"gpus", describe_gpus},
    {"software", describe_software}, {"settings", describe_settings}, {"system", describe_system},
};

static void print_line(const char *label, const char *text, const struct string_list *hosts)
{
    char *folded = hosts ? hostlist_fold(hosts) : NULL;
    console_print(STDOUT_FILENO, STYLE_PLAIN, "  %-10s %s%s%s\n", label, folded ? folded : "",
                  folded ? ": " : "", text);
    free(folded);
}

static void print_topic(const struct operation *operation, const struct topic *topic)
{
    struct host_groups census = {0};
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        const struct node *node = fleet_node(operation->fleet, i);
        struct checked_host host = operation_checked_host(operation, node);
        if (node->facts.hostname)
            host_groups_adopt(&census, topic->describe(&host), host.name);
    }
    for (size_t i = 0; i < census.count && i < MAX_VARIANTS; i++)
        print_line(i ? "" : topic->name, census.groups[i].value,
                   census.count > 1 ? &census.groups[i].hosts : NULL);
    if (census.count > MAX_VARIANTS)
        print_line("", "and others, which `info` lists", NULL);
    host_groups_release(&census);
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_from_text(text));
}

static void add_choices(struct invocation *invocation, const struct node *node)
{
    const struct operation *operation = &invocation->operation;
    const char *interface = operation_checked_host(operation, node).interface;
    json_t *host = invocation_host_json(invocation, node->index);
    set_text(host, "interface", interface);
    if (interface)
        set_text(host, "address", state_get(operation->state, node->host->name, KNOWN_ADDRESS));
    set_text(host, "hcas", fact_text(&node->facts, FACT_CHOSEN_HCAS));
    set_text(host, "gid_index", fact_text(&node->facts, FACT_CHOSEN_GID));
    set_text(host, "mpi_version", fact_text(&node->facts, "mpi/version"));
    set_text(host, "nccl_version", fact_text(&node->facts, "nccl/version"));
    json_object_set_new(host, "gpus", json_integer(node->facts.usable_gpus));
}

void check_summarize(struct invocation *invocation, size_t connections)
{
    const struct fleet *fleet = invocation->operation.fleet;
    for (size_t i = 0; i < fleet_size(fleet); i++)
        if (fleet_node(fleet, i)->facts.hostname)
            add_choices(invocation, fleet_node(fleet, i));
    json_object_set_new(invocation->extra, "connections", json_integer((json_int_t)connections));
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        print_topic(&invocation->operation, &topics[i]);
        if (topics[i].describe == describe_network && connections)
            console_print(STDOUT_FILENO, STYLE_PLAIN,
                          "  %-10s %zu TCP connection%s tried, each with a full-size packet\n", "",
                          connections, plural(connections));
    }
}
