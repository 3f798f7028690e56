#include "recorded_cluster.h"

#include <string.h>

#include "common/secrets.h"
#include "common/text.h"
#include "model/members.h"

static bool is_read_by_rules(const char *name)
{
    return text_starts_with(name, "NCCL_") || text_starts_with(name, "CUDA_") ||
           text_starts_with(name, "OMPI_MCA_");
}

static void add_variable(const struct variable *variable, struct buffer *text)
{
    AUTO_FREE char *value = secret_withhold_value(variable->name, variable->value);
    if (variable->is_unset)
        buffer_printf(text, "unset %s\n", variable->name);
    else
        buffer_printf(text, "%s = '%s'\n", variable->name,
                      strpbrk(value, "'\r\n") ? SECRET_MASK : value);
}

/* The last assignment of each, since a section sets a variable once. */
static char *variables_of(const struct cluster *cluster, const struct host *host,
                          const struct run *run)
{
    size_t count;
    AUTO_FREE struct variable *variables = cluster_variables(cluster, host, run, &count);
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        bool is_last = true;
        for (size_t later = i + 1; later < count; later++)
            is_last &= strcmp(variables[later].name, variables[i].name) != 0;
        if (is_last && is_read_by_rules(variables[i].name))
            add_variable(&variables[i], &text);
    }
    return buffer_take(&text);
}

/* An IPv6 address stands in brackets, which its name has only beside a port. */
static void add_entry(const char *name, struct string_list *entries)
{
    bool is_bare_ipv6 = *name != '[' && strchr(name, ':') != strrchr(name, ':');
    string_list_addf(entries, is_bare_ipv6 ? "[%s]" : "%s", name);
}

static char *host_list(const struct string_list *names)
{
    AUTO(string_list) entries = {0};
    for (size_t i = 0; i < names->count; i++)
        add_entry(names->items[i], &entries);
    return string_list_join(&entries, ",");
}

/* Hosts that are set up alike share a group. */
static void add_groups(const struct cluster *cluster, struct buffer *text)
{
    json_auto_t *groups = json_object();
    for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
         host++) {
        AUTO_FREE char *variables = variables_of(cluster, host, NULL);
        AUTO_FREE char *key = xformat("%d\n%s", host->slots, variables);
        if (host->slots || *variables)
            json_array_append_new(member_ensure(groups, key, json_array), json_string(host->name));
    }
    size_t number = 0;
    for (void *at = json_object_iter(groups); at; at = json_object_iter_next(groups, at)) {
        const char *key = json_object_iter_key(at);
        AUTO(string_list) names = member_list(groups, key);
        AUTO_FREE char *hosts = host_list(&names);
        int digits = (int)strcspn(key, "\n");
        buffer_printf(text, "[group alike.%zu]\nhosts = %s\n", ++number, hosts);
        if (*key != '0')
            buffer_printf(text, "slots = %.*s\n", digits, key);
        if (key[digits + 1])
            buffer_printf(text, "[env alike.%zu]%s", number, key + digits);
    }
}

static void add_run(const struct cluster *cluster, const struct run *run, struct buffer *text)
{
    AUTO_FREE char *hosts = host_list(&run->hosts);
    AUTO_FREE char *variables = variables_of(cluster, NULL, run);
    buffer_printf(text, "[run %s]\n", run->name);
    if (run->program)
        buffer_append_text(text, "program = /withheld\n");
    else
        buffer_printf(text, "backend = %s\n", backend_names[run->backend]);
    if (run->hosts.count)
        buffer_printf(text, "hosts = %s\n", hosts);
    if (run->each_host)
        buffer_append_text(text, "each_host = yes\n");
    if (run->gpus_per_rank > 1)
        buffer_printf(text, "gpus_per_rank = %d\n", run->gpus_per_rank);
    if (*variables)
        buffer_printf(text, "[env run %s]\n%s", run->name, variables);
}

char *cluster_as_recorded(const struct cluster *cluster)
{
    AUTO(string_list) names = {0};
    for (size_t i = 0; i < cluster->host_count; i++)
        string_list_add(&names, cluster->hosts[i].name);
    AUTO_FREE char *hosts = host_list(&names);
    struct buffer text = {0};
    buffer_printf(&text, "[cluster]\nname = %s\nhosts = %s\n", cluster->name, hosts);
    add_groups(cluster, &text);
    for (size_t i = 0; i < cluster->run_count; i++)
        add_run(cluster, &cluster->runs[i], &text);
    return buffer_take(&text);
}
