#include "host_check.h"

#include <stdlib.h>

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

static bool has_nccl_run(const struct host_check *host, const struct run *only, bool with_others)
{
    const struct cluster *cluster = host->check->cluster;
    for (size_t i = 0; i < cluster->run_count && host->facts->has_gpu; i++) {
        const struct run *run = &cluster->runs[i];
        if ((!only || run == only) && run->backend != BACKEND_HOST &&
            run_uses_host(run, host->name) && (!with_others || spans_hosts(host->check, run)))
            return true;
    }
    return false;
}

bool host_runs_nccl(const struct host_check *host, const struct run *run)
{
    return has_nccl_run(host, run, false);
}

bool host_joins_others(const struct host_check *host, const struct run *run)
{
    return has_nccl_run(host, run, true);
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
