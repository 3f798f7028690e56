#include "rank_settings.h"

#include <stdlib.h>
#include <string.h>

#include "common/secrets.h"
#include "common/text.h"
#include "hardware/settings.h"

static void add_common(const struct facts *facts, struct rank_settings *settings)
{
    AUTO(string_list) names = fact_names(facts, "env");
    for (size_t i = 0; i < names.count; i++) {
        const char *value = fact_text(facts, "env/%s", names.items[i]);
        const char *file = setting_origin(facts, names.items[i]);
        if (value)
            *APPEND(settings->items, settings->count) =
                (struct rank_setting){xstrdup(names.items[i]),
                                      xstrdup(value),
                                      file ? xformat(" in %s", file) : xstrdup(""),
                                      NULL,
                                      file != NULL,
                                      false};
    }
}

static void add_own(const struct host_check *host, const struct run *run,
                    struct rank_settings *settings)
{
    size_t count;
    AUTO_FREE struct variable *variables =
        cluster_variables(host->check->cluster, NULL, run, &count);
    for (size_t i = 0; i < count; i++) {
        bool is_final = !strchr(variables[i].value, '$');
        for (size_t later = i + 1; later < count; later++)
            is_final &= strcmp(variables[later].name, variables[i].name) != 0;
        if (is_final)
            *APPEND(settings->items, settings->count) =
                (struct rank_setting){xstrdup(variables[i].name),
                                      secret_mask_value(variables[i].name, variables[i].value),
                                      xformat(" in [env run %s]", run->name),
                                      run,
                                      false,
                                      variables[i].is_unset};
    }
}

struct rank_settings rank_settings_of(const struct host_check *host)
{
    const struct cluster *cluster = host->check->cluster;
    struct rank_settings settings = {0};
    add_common(host->facts, &settings);
    for (size_t i = 0; i < cluster->run_count; i++)
        if (run_uses_host(&cluster->runs[i], host->name))
            add_own(host, &cluster->runs[i], &settings);
    return settings;
}

struct rank_settings run_settings_of(const struct host_check *host, const struct run *run)
{
    struct rank_settings settings = {0};
    if (run)
        add_own(host, run, &settings);
    return settings;
}

void rank_settings_release(struct rank_settings *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        free(settings->items[i].name);
        free(settings->items[i].value);
        free(settings->items[i].origin);
    }
    free(settings->items);
    *settings = (struct rank_settings){0};
}

char *rank_value(const struct host_check *host, const struct run *run, const char *name)
{
    AUTO(rank_settings) own = run_settings_of(host, run);
    const char *value = fact_text(host->facts, "env/%s", name);
    for (size_t i = 0; i < own.count; i++)
        if (strcmp(own.items[i].name, name) == 0)
            value = own.items[i].is_unset ? NULL : own.items[i].value;
    return xstrdup_optional(value);
}

static bool run_replaces(const struct host_check *host, const struct run *run, const char *name)
{
    size_t count;
    AUTO_FREE struct variable *variables =
        cluster_variables(host->check->cluster, NULL, run, &count);
    bool replaces = false;
    for (size_t i = 0; i < count; i++)
        replaces |= strcmp(variables[i].name, name) == 0;
    return replaces;
}

bool setting_reaches_nccl(const struct host_check *host, const struct rank_setting *setting)
{
    if (setting->run)
        return host_runs_nccl(host, setting->run);
    const struct cluster *cluster = host->check->cluster;
    for (const struct run *run = cluster->runs; run < cluster->runs + cluster->run_count; run++)
        if (host_runs_nccl(host, run) && !run_replaces(host, run, setting->name))
            return true;
    return false;
}

const char *mca_setting(const struct host_check *host, const char *name)
{
    const struct string_list *args = &host->check->cluster->mpi_args;
    for (size_t i = 0; i + 2 < args->count; i++)
        if (*args->items[i] == '-' && text_ends_with(args->items[i], "mca") &&
            strcmp(args->items[i + 1], name) == 0)
            return args->items[i + 2];
    /* Variables go to the ranks, and never to the daemons. */
    return text_starts_with(name, "btl") ? fact_text(host->facts, "env/OMPI_MCA_%s", name) : NULL;
}
