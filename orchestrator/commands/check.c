#include "check_summary.h"
#include "commands/pipeline.h"
#include "fixes.h"

/* New limits hold only for new logins. */
static int check_again(struct invocation *invocation, struct error *error)
{
    fleet_destroy(TAKE(invocation->operation.fleet));
    findings_release(&invocation->findings);
    return pipeline_run(invocation, PIPELINE_CHECK, error);
}

int command_check(struct invocation *invocation, struct error *error)
{
    AUTO(findings) outcome = {0};
    invocation->keeps_password = option(invocation, OPTION_FIX);
    int result = pipeline_run(invocation, PIPELINE_CHECK, error);
    if (result == 0 && option(invocation, OPTION_FIX) && fixes_offer(invocation, &outcome) &&
        !fleet_signal(invocation->operation.fleet))
        result = check_again(invocation, error);
    invocation_forget_password(invocation);
    findings_merge(&invocation->findings, &outcome);
    findings_rank(&invocation->findings);
    if (result == 0 && !fleet_signal(invocation->operation.fleet))
        check_summarize(invocation, invocation->connections);
    return result;
}
