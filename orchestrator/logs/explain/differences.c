/* The hosts grouped by their ranks' set-up, and the differences that break a job or slow it. */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "common/untrusted.h"
#include "evidence.h"
#include "model/host_groups.h"
#include "model/json_values.h"

#define SAME_PLUGIN                                                                                \
    "install the same libnccl-net.so on every host, or set `NCCL_NET_PLUGIN=none` on all"

enum {
    MAX_GROUPS = 64,
    MAX_VALUE = 2000,
};

static const char *const trait_names[TRAIT_COUNT] = {
    "nccl",      "cuda_driver", "network", "plugin",   "hcas",
    "gpudirect", "interface",   "paths",   "settings",
};

static char *describe_trait(const struct host_setup *host, enum trait trait)
{
    AUTO(string_list) values = {0};
    string_list_extend(&values, &host->traits[trait]);
    /* Some paths of a healthy host go through its memory, and a loaded plug-in outweighs a try. */
    if (values.count > 1 && trait == TRAIT_GPUDIRECT)
        string_list_remove(&values, "off");
    if (values.count > 1 && trait <= TRAIT_HCAS)
        string_list_remove(&values, "none");
    string_list_sort(&values);
    AUTO_FREE char *joined = string_list_join(&values, trait == TRAIT_SETTINGS ? " " : ", ");
    return untrusted_to_line(joined, MAX_VALUE);
}

static int compare_groups(const void *left, const void *right)
{
    const struct host_group *first = left;
    const struct host_group *second = right;
    if (first->hosts.count != second->hosts.count)
        return first->hosts.count > second->hosts.count ? -1 : 1;
    return strverscmp(second->value, first->value);
}

/* The hosts by their value of a trait. The largest group is first. */
static struct host_groups groups_of(const struct job_log *log, enum trait trait)
{
    struct host_groups groups = {0};
    for (size_t i = 0; i < log->setup_count; i++) {
        if (!log->setups[i].traits[trait].count)
            continue;
        AUTO_FREE char *value = describe_trait(&log->setups[i], trait);
        if (groups.count < MAX_GROUPS || host_groups_count(&groups, value))
            host_groups_add(&groups, value, log->job->names[i].text);
    }
    for (size_t i = 0; i < groups.count; i++)
        string_list_sort_naturally(&groups.groups[i].hosts);
    if (groups.count)
        qsort(groups.groups, groups.count, sizeof(*groups.groups), compare_groups);
    return groups;
}

char *job_log_transport(const struct job_log *log)
{
    AUTO(host_groups) groups = groups_of(log, TRAIT_NETWORK);
    return groups.count && log->crosses_hosts ? xstrdup(groups.groups[0].value) : NULL;
}

static json_t *json_of_trait(const struct job_log *log, enum trait trait)
{
    AUTO(host_groups) groups = groups_of(log, trait);
    json_t *array = json_array();
    for (size_t i = 0; i < groups.count; i++)
        json_array_append_new(array, json_pack("{s:s, s:o}", "value", groups.groups[i].value,
                                               "hosts", json_from_list(&groups.groups[i].hosts)));
    for (size_t i = 0; trait == TRAIT_VERSION && !groups.count && i < log->unplaced_versions.count;
         i++)
        json_array_append_new(
            array, json_pack("{s:s, s:[]}", "value", log->unplaced_versions.items[i], "hosts"));
    return array;
}

static json_t *json_of_all_hosts(const struct job_log *log)
{
    AUTO_FREE bool *has_rank = xcalloc(log->job->name_count + 1, sizeof(*has_rank));
    for (size_t rank = 0; rank < log->job->rank_count; rank++)
        if (rank_host(log->job, (int)rank) != NOBODY)
            has_rank[rank_host(log->job, (int)rank)] = true;
    AUTO(string_list) hosts = {0};
    for (size_t i = 0; i < log->job->name_count; i++)
        if (has_rank[i] || log->job->names[i].has_spoken)
            string_list_add(&hosts, log->job->names[i].text);
    string_list_sort_naturally(&hosts);
    return json_from_list(&hosts);
}

json_t *job_log_summary(const struct job_log *log)
{
    json_t *setup = json_object();
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        json_auto_t *groups = json_of_trait(log, trait);
        if (json_array_size(groups))
            json_object_set(setup, trait_names[trait], groups);
    }
    return json_pack(
        "{s:s, s:I, s:o, s:o, s:o, s:o}", "outcome", job_state_name(job_model_state(log->job)),
        "lines", (json_int_t)log->line_count, "ranks",
        log->knows_size ? json_integer((json_int_t)log->job->rank_count) : json_null(), "hosts",
        json_of_all_hosts(log), "endings", job_model_endings(log->job), "setup", setup);
}

struct difference {
    enum trait trait;
    bool breaks_a_job;
    enum finding_id id;
    const char *what;
    const char *fix;
    /* Values of one merit count as equal. NULL: all values differ. */
    size_t (*merit)(const char *value);
    bool blames_worse; /* even if they are the most; else the fewer hosts are named */
};

static size_t is_not_none(const char *value)
{
    return strcmp(value, "none") != 0;
}

static size_t is_not_socket(const char *network)
{
    return !strstr(network, "Socket");
}

static size_t is_on(const char *value)
{
    return strcmp(value, "on") == 0;
}

static size_t port_count(const char *ports)
{
    size_t count = 0;
    for (const char *at = ports; *at && *at != ','; at++)
        count += *at == '/';
    return count;
}

static const struct difference differences[] = {
    {TRAIT_VERSION, true, FINDING_NCCL_VERSION_MISMATCH, "NCCL's version",
     "give every host the same libnccl.so.2, and the same LD_LIBRARY_PATH", NULL, false},
    {TRAIT_PLUGIN, true, FINDING_PLUGIN_MISMATCH, "the network plug-in", SAME_PLUGIN, is_not_none,
     false},
    {TRAIT_NETWORK, true, FINDING_RDMA_UNAVAILABLE, "NCCL's network",
     "make RDMA work there (`ibv_devinfo`, /dev/infiniband, NCCL_IB_HCA), or set "
     "`NCCL_IB_DISABLE=1` on all hosts",
     is_not_socket, true},
    {TRAIT_NETWORK, true, FINDING_PLUGIN_MISMATCH, "NCCL's network", SAME_PLUGIN, NULL, false},
    {TRAIT_HCAS, false, FINDING_HCA_MISMATCH, "the list of RDMA ports",
     "look for a port that is down (`ibstat`), and compare NCCL_IB_HCA", port_count, true},
    {TRAIT_GPUDIRECT, false, FINDING_GDR_UNAVAILABLE, "GPUDirect RDMA",
     "sudo modprobe nvidia_peermem # and compare NCCL_NET_GDR_LEVEL", is_on, true},
};

/* Of two halves, the one without a plug-in is named. */
static const struct host_group *find_reference(const struct difference *difference,
                                               const struct host_groups *groups)
{
    const struct host_group *reference = &groups->groups[0];
    for (size_t i = 1; i < groups->count; i++) {
        const struct host_group *group = &groups->groups[i];
        bool is_better = difference->merit &&
                         difference->merit(group->value) > difference->merit(reference->value);
        if (is_better && (difference->blames_worse || group->hosts.count == reference->hosts.count))
            reference = group;
    }
    return reference;
}

static bool compare(const struct job_log *log, const struct difference *difference,
                    enum severity severity, struct findings *findings)
{
    AUTO(host_groups) groups = groups_of(log, difference->trait);
    const struct host_group *reference = groups.count ? find_reference(difference, &groups) : NULL;
    bool differs = false;
    for (size_t i = 0; i < groups.count; i++) {
        const struct host_group *group = &groups.groups[i];
        if (group == reference || (difference->merit && difference->merit(group->value) ==
                                                            difference->merit(reference->value)))
            continue;
        differs = true;
        for (size_t host = 0; host < group->hosts.count; host++)
            findings_add(findings, severity, difference->id, group->hosts.items[host],
                         difference->fix, "%s is \"%s\" here, and \"%s\" on %zu other host%s",
                         difference->what, group->value, reference->value, reference->hosts.count,
                         plural(reference->hosts.count));
    }
    return differs;
}

/* Versions that no host put its name to, or that differ within each host. */
static bool compare_unplaced(const struct job_log *log, enum severity severity,
                             struct findings *findings)
{
    AUTO(string_list) versions = {0};
    string_list_extend(&versions, &log->unplaced_versions);
    for (size_t i = 0; i < log->setup_count && versions.count < 2; i++) {
        const struct string_list *own = &log->setups[i].traits[TRAIT_VERSION];
        for (size_t at = 0; at < own->count; at++)
            if (!string_list_contains(&versions, own->items[at]))
                string_list_add(&versions, own->items[at]);
    }
    bool differs = versions.count > 1;
    if (differs)
        findings_add(findings, severity, differences[0].id, NULL, differences[0].fix,
                     "the log has \"NCCL version %s\" and \"NCCL version %s\"", versions.items[0],
                     versions.items[1]);
    return differs;
}

bool differences_blame(const struct job_log *log, struct findings *findings)
{
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i].breaks_a_job && compare(log, &differences[i], SEVERITY_ERROR, findings))
            return true;
    return compare_unplaced(log, SEVERITY_ERROR, findings);
}

/* Hosts on one machine share its loopback without harm. */
bool shared_address_blame(const struct job_log *log, struct findings *findings)
{
    bool is_shared = false;
    for (size_t i = 0; i < log->setup_count; i++) {
        const char *address = log->setups[i].address;
        int first = address ? name_host(log->job, name_find(log->job, address)) : NOBODY;
        if (first == NOBODY || first == (int)i || (size_t)first >= log->setup_count ||
            !log->setups[first].address || text_starts_with(address, "127."))
            continue;
        is_shared = true;
        const char *hosts[] = {log->job->names[first].text, log->job->names[i].text};
        for (size_t at = 0; at < COUNT_OF(hosts); at++)
            findings_add(findings, SEVERITY_ERROR, FINDING_ADDRESS_DUPLICATE, hosts[at],
                         "set NCCL_SOCKET_IFNAME to an interface that joins the hosts",
                         "NCCL chose the address %s on several hosts", address);
    }
    return is_shared;
}

static void tell_all(const struct host_group *group, enum severity severity, enum finding_id id,
                     const char *message, const char *fix, struct findings *findings)
{
    for (size_t i = 0; i < group->hosts.count; i++)
        findings_add(findings, severity, id, group->hosts.items[i], fix, "%s", message);
}

static bool has_setting(const struct job_log *log, const char *setting)
{
    for (size_t i = 0; i < log->setup_count; i++)
        if (string_list_contains(&log->setups[i].traits[TRAIT_SETTINGS], setting))
            return true;
    return false;
}

static bool asks_for_sockets(const struct job_log *log)
{
    return has_setting(log, "NCCL_IB_DISABLE=1") || has_setting(log, "NCCL_NET=Socket") ||
           has_setting(log, "NCCL_NET=socket");
}

bool is_on_one_host(const struct job_log *log)
{
    return log->counts_hosts && !log->crosses_hosts;
}

bool may_use_sockets(const struct job_log *log)
{
    AUTO(host_groups) networks = groups_of(log, TRAIT_NETWORK);
    bool may = !networks.count;
    for (size_t i = 0; i < networks.count; i++)
        may |= !is_not_socket(networks.groups[i].value);
    return may && !is_on_one_host(log);
}

/* What is slow on all hosts alike. */
static void advise_on_all(const struct job_log *log, struct findings *findings)
{
    AUTO(host_groups) networks = groups_of(log, TRAIT_NETWORK);
    AUTO(host_groups) direct = groups_of(log, TRAIT_GPUDIRECT);
    if (networks.count == 1 && log->crosses_hosts && !log->is_own &&
        !is_not_socket(networks.groups[0].value) && has_setting(log, "NCCL_IB_DISABLE=1"))
        tell_all(&networks.groups[0], SEVERITY_NOTE, FINDING_SOCKET_FALLBACK,
                 "NCCL used TCP between the hosts, as NCCL_IB_DISABLE=1 demands",
                 "`unset NCCL_IB_DISABLE` if the hosts have InfiniBand or RoCE", findings);
    AUTO(host_groups) ports = groups_of(log, TRAIT_HCAS);
    if (networks.count == 1 && log->crosses_hosts && !log->is_own &&
        !is_not_socket(networks.groups[0].value) && ports.count &&
        is_not_none(ports.groups[0].value) && !asks_for_sockets(log))
        tell_all(&ports.groups[0], SEVERITY_WARNING, FINDING_SOCKET_FALLBACK,
                 "NCCL found RDMA ports, and yet used TCP between the hosts",
                 "look for NCCL_NET and NCCL_NET_PLUGIN in `env` and /etc/nccl.conf", findings);
    bool has_rdma = !networks.count || is_not_socket(networks.groups[0].value);
    if (has_rdma && !is_on_one_host(log) && direct.count == 1 && !is_on(direct.groups[0].value) &&
        !findings_include(findings, FINDING_GDR_UNAVAILABLE, NULL))
        tell_all(&direct.groups[0], SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE,
                 "GPUDirect RDMA is off, so data between hosts is copied through their memory",
                 "sudo modprobe nvidia_peermem # nvidia-smi topo -m should show PIX or PXB from "
                 "each GPU to a NIC",
                 findings);
}

void differences_advise(const struct job_log *log, struct findings *findings)
{
    bool networks_differ = findings_include(findings, FINDING_RDMA_UNAVAILABLE, NULL) ||
                           findings_include(findings, FINDING_PLUGIN_MISMATCH, NULL);
    for (size_t i = 0; i < COUNT_OF(differences); i++) {
        const struct difference *difference = &differences[i];
        /* Hosts on different networks differ in all that follows from it. */
        bool is_of_network = difference->trait != TRAIT_VERSION;
        if (!findings_include(findings, difference->id, NULL) &&
            !(is_of_network && networks_differ) &&
            compare(log, difference, SEVERITY_WARNING, findings))
            networks_differ |= is_of_network && difference->breaks_a_job;
    }
    if (!findings_include(findings, differences[0].id, NULL))
        compare_unplaced(log, SEVERITY_WARNING, findings);
    advise_on_all(log, findings);
}
