#include "subject.h"

#include <stdlib.h>

#include "hardware/settings.h"

struct subject subject_at(const struct check *check, size_t index)
{
    return (struct subject){check, &check->hosts[index], check->hosts[index].facts};
}

size_t subject_index(const struct subject *subject)
{
    return (size_t)(subject->host - subject->check->hosts);
}

void check_each_host(const struct check *check, judge_f *judge)
{
    for (size_t i = 0; i < check->host_count; i++) {
        struct subject subject = subject_at(check, i);
        judge(&subject);
    }
}

void subject_report(const struct subject *subject, enum severity severity, enum finding_id id,
                    const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvformat(format, args);
    va_end(args);
    findings_add(subject->check->findings, severity, id, subject->host->name, fix, "%s", message);
}

bool subject_has(const struct subject *subject, enum finding_id id)
{
    return findings_include(subject->check->findings, id, subject->host->name);
}

int subject_slots(const struct subject *subject)
{
    int stated = subject->host->host->slots;
    int slots = stated ? stated : subject->facts->usable_gpus;
    return slots ? slots : 1;
}

static bool spans_hosts(const struct check *check, const struct run *run)
{
    size_t count = 0;
    for (size_t i = 0; i < check->host_count && count < 2; i++)
        count += run_uses_host(run, check->hosts[i].name);
    return count > 1 && !run->each_host;
}

static bool has_nccl_run(const struct subject *subject, const struct run *only, bool with_others)
{
    const struct cluster *cluster = subject->check->cluster;
    for (size_t i = 0; i < cluster->run_count && subject->facts->has_gpu; i++) {
        const struct run *run = &cluster->runs[i];
        if ((!only || run == only) && run->backend != BACKEND_HOST &&
            run_uses_host(run, subject->host->name) &&
            (!with_others || spans_hosts(subject->check, run)))
            return true;
    }
    return false;
}

bool subject_runs_nccl(const struct subject *subject, const struct run *run)
{
    return has_nccl_run(subject, run, false);
}

bool subject_joins_others(const struct subject *subject, const struct run *run)
{
    return has_nccl_run(subject, run, true);
}

enum severity error_if(bool is_met)
{
    return is_met ? SEVERITY_ERROR : SEVERITY_WARNING;
}

enum severity if_nccl_runs(const struct subject *subject)
{
    return error_if(subject_runs_nccl(subject, NULL));
}

enum severity if_nccl_joins_others(const struct subject *subject)
{
    return error_if(subject_joins_others(subject, NULL));
}
