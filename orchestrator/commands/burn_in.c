#include "commands/pipeline.h"
#include "deploy/burn.h"
#include "report/burn.h"

static bool lacks_gpus(const struct fleet *fleet)
{
    FOR_EACH_USABLE (node, fleet)
        if (node->facts->has_gpu)
            return false;
    return fleet_usable_count(fleet);
}

int command_burn_in(struct invocation *invocation, struct error *error)
{
    double seconds = BURN_DEFAULT_SECONDS;
    if (option_seconds(invocation, OPTION_DURATION, &seconds, error) < 0)
        return -1;
    if (seconds > BURN_MAX_SECONDS)
        return error_set(error, "--duration may be 24h at most for burn-in, not %s",
                         option(invocation, OPTION_DURATION));
    int result = pipeline_run(invocation, PIPELINE_BURN_IN, error);
    if (result)
        return result;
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
