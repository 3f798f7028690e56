#include "commands/pipeline.h"
#include "measure/isolate/isolation.h"
#include "report/terminal.h"

int command_isolate(struct invocation *invocation, struct error *error)
{
    int result = pipeline_run(invocation, PIPELINE_MEASURE, error);
    if (result || !fleet_usable_count(invocation->operation.fleet))
        return result;
    json_t *members = isolation_run(&invocation->operation, option(invocation, OPTION_ALL_PAIRS),
                                    invocation->command_line);
    if (!members)
        return 0;
    terminal_isolation(members);
    json_object_update_new(invocation->extra, members);
    return 0;
}
