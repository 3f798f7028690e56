#include "checks/checks.h"
#include "commands/commands.h"
#include "deploy/burn.h"
#include "deploy/hardware.h"
#include "report/burn.h"

static bool lacks_gpus(const struct fleet *fleet)
{
    FOR_EACH_USABLE (node, fleet)
        if (node->facts->has_gpu)
            return false;
    return fleet_usable_count(fleet);
}

/* It needs no network, software or plan, and so none of the pipeline. */
static bool reach_gpus(struct invocation *invocation)
{
    struct operation *operation = &invocation->operation;
    invocation_connect(invocation);
    prefix_claim(operation, true);
    if (!hosts_lock(operation))
        return false;
    survey_hosts(operation);
    probe_gpus(operation, PROBE_ASK);
    operation_update_planned(operation);
    preflight_apply(operation, check_before_burn_in);
    return true;
}

int command_burn_in(struct invocation *invocation, struct error *error)
{
    double seconds = BURN_DEFAULT_SECONDS;
    if (option_seconds(invocation, OPTION_DURATION, &seconds, error) < 0)
        return -1;
    if (seconds > BURN_MAX_SECONDS)
        return error_set(error, "--duration may be 24h at most for burn-in, not %s",
                         option(invocation, OPTION_DURATION));
    int result = invocation_open_locked(invocation, error);
    if (result || (result = invocation_make_fleet(invocation, false, error)))
        return result;
    if (!reach_gpus(invocation))
        return 0;
    if (lacks_gpus(invocation->operation.fleet))
        findings_add(&invocation->findings, SEVERITY_UNKNOWN, FINDING_GPU_NOT_LOADED, NULL,
                     "see that `nvidia-smi` lists them on the hosts",
                     "no host has an NVIDIA GPU, so nothing was burned in");
    json_t *gpus = burn_in_run(&invocation->operation, seconds);
    json_object_set_new(invocation->extra, "gpus", gpus);
    if (!fleet_signal(invocation->operation.fleet))
        terminal_burn_in(gpus);
    findings_rank(&invocation->findings);
    return 0;
}
