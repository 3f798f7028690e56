
#include "commands/commands.h"
#include "soak.h"

static void refuse_empty_pass(struct invocation *invocation)
{
    if (!invocation->results.count && !findings_have_error(&invocation->findings) &&
        !fleet_signal(invocation->operation.fleet))
        findings_add(&invocation->findings, SEVERITY_ERROR, FINDING_RUN_SKIPPED, NULL,
                     "select a host that some run uses", "nothing was measured");
}

void invocation_do_runs(struct invocation *invocation, const struct run *const *runs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!invocation_all_usable(invocation, i ? "the other runs" : "the runs"))
            return;
        measure_run(&invocation->operation, runs[i], &invocation->results);
    }
    refuse_empty_pass(invocation);
}

int command_run(struct invocation *invocation, struct error *error)
{
    const struct string_list *names = &invocation->options.operands;
    const struct cluster *cluster = invocation->cluster;
    size_t count = names->count ? names->count : cluster->run_count;
    AUTO_FREE const struct run **runs = xcalloc(count, sizeof(*runs));
    struct soak_limits limits;
    if (soak_read_limits(invocation, &limits, error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        runs[i] =
            names->count ? cluster_find_run(cluster, names->items[i], error) : &cluster->runs[i];
        if (!runs[i])
            return -1;
    }
    int result = invocation_prepare_measuring(invocation, error);
    if (result)
        return result;
    if (limits.repeats || limits.seconds > 0) {
        soak_runs(invocation, runs, count, &limits);
        refuse_empty_pass(invocation);
    } else {
        invocation_do_runs(invocation, runs, count);
    }
    return 0;
}
