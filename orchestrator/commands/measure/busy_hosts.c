/* A measurement beside a job slows the job, and its figures say nothing of the cluster. */
#include "checks/checks.h"
#include "deploy/running.h"
#include "hardware/gpus.h"
#include "measurement.h"

static int gpus_needed(const struct cluster *cluster, const struct run *run,
                       const struct node *node)
{
    int most = run_gpus(run, node);
    for (size_t i = 0; i < cluster->run_count && !run; i++)
        if (run_gpus(&cluster->runs[i], node) > most)
            most = run_gpus(&cluster->runs[i], node);
    return most;
}

void measurement_find_rivals(struct operation *operation, const struct job *job,
                             enum backend backend, struct findings *found)
{
    running_jobs_find(operation, job->nodes, job->node_count, found);
    if (backend != BACKEND_NCCL)
        return;
    AUTO_FREE struct checked_host *hosts = checked_hosts_of(operation, job->nodes, job->node_count);
    struct check check = {operation->cluster, hosts, job->node_count, found};
    for (size_t i = 0; i < job->node_count; i++)
        if (node_is_usable(job->nodes[i]) && !findings_blame(found, hosts[i].name))
            check_gpus_are_free(&check, i, job->without_run_variables ? NULL : job->run,
                                gpus_needed(operation->cluster, job->run, job->nodes[i]));
}

bool measurement_may_start(struct operation *operation, const struct job *job, enum backend backend)
{
    size_t usable = fleet_usable_count(operation->fleet);
    AUTO(findings) found = {0};
    measurement_find_rivals(operation, job, backend, &found);
    /* A deploy's checks have warned of the same GPUs. */
    for (size_t i = 0; i < job->node_count && found.count; i++)
        if (findings_include(&found, FINDING_GPU_BUSY, job->nodes[i]->host->name))
            findings_withdraw(operation->findings, FINDING_GPU_BUSY, job->nodes[i]->host->name);
    return busy_hosts_allow(operation, &found) && fleet_usable_count(operation->fleet) == usable;
}
