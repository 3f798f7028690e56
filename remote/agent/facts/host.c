/* What a host has, as pairs of a key and a value. A key may repeat; an unknown fact is left out. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "nccl_settings.h"

static void state_variable(struct sheet *sheet, const char *name, const char *value)
{
    if (value)
        state(sheet, value, "%s", name);
}

int task_facts(struct task_call *call, struct error *error)
{
    AUTO(environment) environment = message_get_environment(&call->arguments);
    AUTO(string_list) variables = login_variables(&environment);
    struct sheet sheet = {call, &variables};
    struct utsname system;
    if (uname(&system) < 0)
        return error_errno(error, "cannot read the host's name");
    state(&sheet, system.nodename, "hostname");
    state(&sheet, system.release, "system/kernel");
    if (state_network(&sheet, error) < 0)
        return -1;
    state_variable(&sheet, "USER", getenv("USER"));
    state_variable(&sheet, "SSH_CONNECTION", getenv("SSH_CONNECTION"));
    state_variable(&sheet, "CUDA_VISIBLE_DEVICES",
                   variables_get(&variables, "CUDA_VISIBLE_DEVICES"));
    state_nccl_settings(&sheet);
    state_system(&sheet);
    state_gpus(&sheet);
    state_rdma(&sheet);
    return 0;
}
