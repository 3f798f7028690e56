#include "check_summary.h"
#include "commands/commands.h"
#include "deploy/as_root.h"
#include "fixes.h"
#include "job/job.h"

static int examine(struct invocation *invocation, size_t *connections, struct error *error)
{
    struct operation *operation = &invocation->operation;
    struct software *software = invocation_prepare_software(invocation, error);
    int result = software ? invocation_look(invocation, software, PROBE_EXERCISE, error) : -1;
    if (result == 0) {
        if (option(invocation, OPTION_FIX))
            acs_read_as_root(operation);
        job_check_user_args(operation->cluster, operation->findings);
        *connections = preflight_check_hosts(operation, true);
        software_judge(software);
        preflight_check_software(operation);
        prefix_check(operation);
    }
    software_destroy(software);
    return result;
}

/* New limits hold only for new logins. */
static int examine_anew(struct invocation *invocation, size_t *connections, struct error *error)
{
    fleet_destroy(invocation->operation.fleet);
    invocation->operation.fleet = NULL;
    findings_release(&invocation->findings);
    return examine(invocation, connections, error);
}

int command_check(struct invocation *invocation, struct error *error)
{
    struct findings outcome = {0};
    size_t connections = 0;
    if (invocation_open_state(invocation, error) < 0)
        return -1;
    invocation->keeps_password = option(invocation, OPTION_FIX);
    int result = examine(invocation, &connections, error);
    if (result == 0 && option(invocation, OPTION_FIX) && fixes_offer(invocation, &outcome) &&
        !fleet_signal(invocation->operation.fleet))
        result = examine_anew(invocation, &connections, error);
    invocation_forget_password(invocation);
    findings_merge(&invocation->findings, &outcome);
    findings_release(&outcome);
    findings_rank(&invocation->findings);
    if (result == 0 && !fleet_signal(invocation->operation.fleet))
        check_summarize(invocation, connections);
    return result;
}
