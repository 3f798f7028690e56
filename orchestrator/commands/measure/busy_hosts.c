/* A measurement beside a job slows the job, and its figures say nothing of the cluster. */
#include "checks/checks.h"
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

struct busy_hosts measurement_find_busy(struct operation *operation, const struct job *job,
                                        enum backend backend)
{
    struct busy_hosts busy = running_jobs_find(operation, job->nodes, job->node_count);
    if (backend != BACKEND_NCCL)
        return busy;
    AUTO_FREE struct checked_host *hosts = checked_hosts_of(operation, job->nodes, job->node_count);
    struct check check = {operation->cluster, hosts, job->node_count, &busy.findings};
    for (size_t i = 0; i < job->node_count; i++) {
        const struct node *node = job->nodes[i];
        if (node_is_usable(node) && !busy.with[node->index] &&
            !check_gpus_are_free(&check, i, job->without_run_variables ? NULL : job->run,
                                 gpus_needed(operation->cluster, job->run, node)))
            busy.with[node->index] = BUSY_WITH_GPU_WORK;
    }
    return busy;
}

bool measurement_may_start(struct operation *operation, const struct job *job, enum backend backend)
{
    size_t usable = fleet_usable_count(operation->fleet);
    AUTO(busy_hosts) busy = measurement_find_busy(operation, job, backend);
    /* A deploy's checks have warned of the same GPUs. */
    FOR_EACH_NODE (node, operation->fleet)
        if (busy.with[node->index] == BUSY_WITH_GPU_WORK)
            findings_withdraw(operation->findings, FINDING_GPU_BUSY, node->host->name);
    return busy_hosts_allow(operation, &busy) && fleet_usable_count(operation->fleet) == usable;
}
