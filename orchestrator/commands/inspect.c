/* Looking at hosts that may never have seen a deploy. */
#include <stdlib.h>

#include "base/console.h"
#include "commands/commands.h"
#include "deploy/container.h"
#include "deploy/preflight.h"

struct software *invocation_prepare_software(struct invocation *invocation, struct error *error)
{
    console_phase_begin("prepare");
    char *programs = host_program_path(".");
    struct software *software = software_prepare(&invocation->operation, programs, error);
    free(programs);
    console_phase_cancel();
    return software;
}

int invocation_look(struct invocation *invocation, struct software *software,
                    enum probe_depth depth, struct error *error)
{
    struct operation *operation = &invocation->operation;
    if (invocation_make_fleet(invocation, false, error) < 0)
        return -1;
    invocation_connect(invocation);
    prefix_claim(operation, true);
    operation->only_looks = true;
    container_enter(operation, LACKING_IMAGE_STAY_OUTSIDE);
    preflight_gather(operation, software, depth);
    return 0;
}

int invocation_inspect(struct invocation *invocation, struct error *error)
{
    struct software *software = invocation_prepare_software(invocation, error);
    int result = software ? invocation_look(invocation, software, PROBE_ASK, error) : -1;
    software_destroy(software);
    return result;
}
