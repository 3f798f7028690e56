/* From a fleet to hosts on which a job may start. */
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "common/units.h"
#include "deploy/container.h"
#include "deploy/hardware.h"
#include "deploy/software.h"
#include "job/job.h"

/* `run` and `tune` start the runs that they name, or else of any. */
static bool may_start(const struct invocation *invocation, const struct run *run)
{
    const char *command = invocation->options.command->name;
    const struct string_list *names = &invocation->options.operands;
    bool is_named = !names->count;
    for (size_t i = 0; i < names->count; i++)
        is_named |= strcasecmp(names->items[i], run->name) == 0;
    return is_named && (strcmp(command, "run") == 0 || strcmp(command, "tune") == 0);
}

static void check_artifacts(struct invocation *invocation)
{
    const struct cluster *cluster = invocation->cluster;
    AUTO_FREE const struct run **runs = xcalloc(cluster->run_count, sizeof(*runs));
    size_t count = 0;
    for (size_t i = 0; i < cluster->run_count; i++)
        if (may_start(invocation, &cluster->runs[i]))
            runs[count++] = &cluster->runs[i];
    artifacts_check_deployed(&invocation->operation, runs, count);
}

void invocation_survey(struct invocation *invocation)
{
    container_enter(&invocation->operation, LACKING_IMAGE_FAIL);
    survey_hosts(&invocation->operation);
    network_choose(&invocation->operation);
    survey_mpi(&invocation->operation);
    rdma_choose(&invocation->operation);
    check_artifacts(invocation);
    fleet_fail_unfit(invocation->operation.fleet);
}

bool invocation_all_usable(struct invocation *invocation, const char *what)
{
    const struct fleet *fleet = invocation->operation.fleet;
    struct string_list failed = {0};
    for (size_t i = 0; i < fleet_size(fleet); i++)
        if (!node_is_usable(fleet_node(fleet, i)))
            string_list_add(&failed, fleet_node(fleet, i)->host->name);
    bool all_usable = failed.count == 0;
    if (!all_usable && failed.count < fleet_size(fleet)) {
        const char *already = option(invocation, OPTION_EXCLUDE);
        char *list = hostlist_fold(&failed);
        struct buffer fix = {0};
        buffer_printf(&fix, "to go on without %s, add --exclude ",
                      failed.count == 1 ? "it" : "them");
        shell_quote(&fix, list);
        findings_add(&invocation->findings, SEVERITY_NOTE, FINDING_HOSTS_FAILED, NULL, fix.data,
                     "%s did not start, since %zu %shost%s failed", what, failed.count,
                     already ? "more " : "", plural(failed.count));
        buffer_release(&fix);
        free(list);
    }
    string_list_release(&failed);
    return all_usable;
}

static int connect_for_measuring(struct invocation *invocation, struct source *bench)
{
    struct operation *operation = &invocation->operation;
    job_check_user_args(operation->cluster, operation->findings);
    invocation_connect(invocation);
    prefix_claim(operation, false);
    if (!hosts_lock(operation))
        return 1;
    /* The benchmark must be this version's, also after an upgrade with no deploy since. */
    benchmark_refresh(operation, bench);
    invocation_survey(invocation);
    probe_gpus(operation, PROBE_ASK);
    return 0;
}

int invocation_prepare_measuring(struct invocation *invocation, struct error *error)
{
    int result = invocation_open_locked(invocation, error);
    if (result)
        return result;
    struct source bench = {0};
    char *folder = host_program_path(".");
    result = benchmark_read(folder, &bench, error);
    if (result == 0)
        result = invocation_make_fleet(invocation, false, error);
    if (result == 0)
        result = connect_for_measuring(invocation, &bench);
    source_release(&bench);
    free(folder);
    return result;
}
