#include "host_check.h"

#include <stdlib.h>
#include <string.h>

#include "common/secrets.h"
#include "common/text.h"
#include "hardware/gpus.h"
#include "hardware/settings.h"

struct host_check host_check_at(const struct check *check, size_t index)
{
    if (index == check->host_count)
        return (struct host_check){0};
    const struct checked_host *host = &check->hosts[index];
    return (struct host_check){check,      index,       host,           host->name,
                               host->host, host->facts, host->interface};
}

void host_report(const struct host_check *host, enum severity severity, enum finding_id id,
                 const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvformat(format, args);
    va_end(args);
    findings_add(host->check->findings, severity, id, host->name, fix, "%s", message);
}

bool host_has_finding(const struct host_check *host, enum finding_id id)
{
    return findings_include(host->check->findings, id, host->name);
}

int host_slots(const struct host_check *host)
{
    int stated = host->config->slots;
    int slots = stated ? stated : host->facts->usable_gpus;
    return slots ? slots : 1;
}

static bool spans_hosts(const struct check *check, const struct run *run)
{
    size_t count = 0;
    for (size_t i = 0; i < check->host_count && count < 2; i++)
        count += run_uses_host(run, check->hosts[i].name);
    return count > 1 && !run->each_host;
}

static bool is_nccl_run(const struct host_check *host, const struct run *run, bool with_others)
{
    return host->facts->has_gpu && run->backend != BACKEND_HOST && run_uses_host(run, host->name) &&
           (!with_others || spans_hosts(host->check, run));
}

static bool has_nccl_run(const struct host_check *host, bool with_others)
{
    const struct cluster *cluster = host->check->cluster;
    for (size_t i = 0; i < cluster->run_count; i++)
        if (is_nccl_run(host, &cluster->runs[i], with_others))
            return true;
    return false;
}

bool host_runs_nccl(const struct host_check *host, const struct run *run)
{
    return run ? is_nccl_run(host, run, false) : has_nccl_run(host, false);
}

bool host_joins_others(const struct host_check *host, const struct run *run)
{
    return run ? is_nccl_run(host, run, true) : has_nccl_run(host, true);
}

enum severity error_if(bool is_met)
{
    return is_met ? SEVERITY_ERROR : SEVERITY_WARNING;
}

enum severity if_nccl_runs(const struct host_check *host)
{
    return error_if(host_runs_nccl(host, NULL));
}

enum severity if_nccl_joins_others(const struct host_check *host)
{
    return error_if(host_joins_others(host, NULL));
}

static void add_common(const struct facts *facts, struct rank_settings *settings)
{
    AUTO(string_list) names = fact_names(facts, "env");
    for (size_t i = 0; i < names.count; i++) {
        const char *value = fact_text(facts, "env/%s", names.items[i]);
        const char *file = setting_origin(facts, names.items[i]);
        if (value)
            *APPEND(settings->items, settings->count) = (struct rank_setting){
                xstrdup(names.items[i]), xstrdup(value),
                file ? xformat(" in %s", file) : xstrdup(""), .is_from_file = file != NULL};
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
            *APPEND(settings->items, settings->count) = (struct rank_setting){
                xstrdup(variables[i].name),
                secret_mask_value(variables[i].name, variables[i].value),
                xformat(" in [env run %s]", run->name), run, .is_unset = variables[i].is_unset};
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

static struct rank_settings run_settings_of(const struct host_check *host, const struct run *run)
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

bool file_sets(const struct cluster *cluster, const struct host *host, const struct run *run,
               const char *name)
{
    size_t count;
    AUTO_FREE struct variable *variables = cluster_variables(cluster, host, run, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(variables[i].name, name) == 0)
            return true;
    return false;
}

bool setting_reaches_nccl(const struct host_check *host, const struct rank_setting *setting)
{
    if (setting->run)
        return host_runs_nccl(host, setting->run);
    const struct cluster *cluster = host->check->cluster;
    for (const struct run *run = cluster->runs; run < cluster->runs + cluster->run_count; run++)
        if (is_nccl_run(host, run, false) && !file_sets(cluster, NULL, run, setting->name))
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

/* Ranks take the first GPUs that they see. A user's program may take any. */
static bool run_takes(const struct host_check *host, const struct run *run, int gpu)
{
    int slots = host->config->slots;
    AUTO_FREE char *visible = rank_value(host, run, "CUDA_VISIBLE_DEVICES");
    int place = gpu_place(host->facts, visible, gpu);
    return place >= 0 && (run->program || !slots || place < slots * run->gpus_per_rank);
}

enum severity if_gpu_is_taken(const struct host_check *host, int gpu)
{
    const struct cluster *cluster = host->check->cluster;
    for (const struct run *run = cluster->runs; run < cluster->runs + cluster->run_count; run++)
        if (is_nccl_run(host, run, false) && (gpu < 0 || run_takes(host, run, gpu)))
            return SEVERITY_ERROR;
    return SEVERITY_WARNING;
}

static void set_named(struct facts *facts, const char *branch, const char *name, const char *value)
{
    json_t *copy = json_copy(json_object_get(facts->details, branch));
    if (copy)
        json_object_set_new(facts->details, branch, copy);
    AUTO_FREE char *path = xformat("%s/%s", branch, name);
    fact_set(facts, path, value);
}

/* Returns whether any of them concerns RDMA. */
static bool apply_settings(const struct host_check *host, const struct run *run,
                           struct facts *facts)
{
    AUTO(rank_settings) own = run_settings_of(host, run);
    AUTO_FREE char *origin = xformat("[env run %s]", run->name);
    bool sets_network = false;
    for (size_t i = 0; i < own.count; i++) {
        const char *name = own.items[i].name;
        set_named(facts, "env", name, own.items[i].value);
        set_named(facts, "env_from", name, origin);
        sets_network |= text_starts_with(name, "NCCL_IB_") || text_starts_with(name, "NCCL_NET") ||
                        text_starts_with(name, "NCCL_DMABUF_");
    }
    return sets_network;
}

struct run_view run_view_make(const struct check *check, const struct run *run)
{
    struct run_view view = {.check = *check,
                            .hosts = xcalloc(check->host_count, sizeof(*view.hosts)),
                            .facts = xcalloc(check->host_count, sizeof(*view.facts))};
    view.check.hosts = view.hosts;
    view.check.host_count = 0;
    FOR_EACH_HOST (host, check) {
        const struct checked_host *checked = host->checked;
        if (run && !run_uses_host(run, checked->name))
            continue;
        size_t at = view.check.host_count++;
        view.facts[at] = *checked->facts;
        view.facts[at].details = json_copy(checked->facts->details);
        view.hosts[at] = *checked;
        view.hosts[at].facts = &view.facts[at];
        if (run)
            view.sets_network |= apply_settings(host, run, &view.facts[at]);
    }
    return view;
}

void run_view_release(struct run_view *view)
{
    for (size_t i = 0; i < view->check.host_count; i++)
        json_decref(view->facts[i].details);
    free(view->facts);
    free(view->hosts);
}
