/* The hosts, grouped by what their ranks said of their set-up. */
#include <stdlib.h>
#include <string.h>

#include "common/untrusted.h"
#include "evidence.h"
#include "model/json_values.h"

enum {
    MAX_GROUPS = 64,
    MAX_VALUE = 2000,
};

static const char *const trait_names[TRAIT_COUNT] = {
    "nccl",      "cuda_driver", "network", "plugin",   "hcas",
    "gpudirect", "interface",   "paths",   "settings",
};

static char *describe_trait(const struct name *host, enum trait trait)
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

struct host_groups groups_of(const struct job_log *log, enum trait trait)
{
    struct host_groups groups = {0};
    for (size_t i = 0; i < log->name_count; i++) {
        if (!log->names[i].traits[trait].count)
            continue;
        AUTO_FREE char *value = describe_trait(&log->names[i], trait);
        if (groups.count < MAX_GROUPS || host_groups_count(&groups, value))
            host_groups_add(&groups, value, log->names[i].text);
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
    AUTO_FREE bool *has_rank = xcalloc(log->name_count + 1, sizeof(*has_rank));
    for (size_t rank = 0; rank < log->rank_count; rank++)
        if (rank_host(log, (int)rank) != NOBODY)
            has_rank[rank_host(log, (int)rank)] = true;
    AUTO(string_list) hosts = {0};
    for (size_t i = 0; i < log->name_count; i++)
        if (has_rank[i] || log->names[i].has_spoken)
            string_list_add(&hosts, log->names[i].text);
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
    return json_pack("{s:I, s:o, s:o, s:o}", "lines", (json_int_t)log->line_count, "ranks",
                     log->knows_size ? json_integer((json_int_t)log->rank_count) : json_null(),
                     "hosts", json_of_all_hosts(log), "setup", setup);
}
