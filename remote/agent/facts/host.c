/* What a host has, as pairs of a key and a value. A key may repeat; an unknown fact is left out. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "nccl_settings.h"

static void put_variable(struct fact_writer *writer, const char *name, const char *value)
{
    if (value)
        fact_put(writer, value, "%s", name);
}

int task_facts(struct task_call *call, struct error *error)
{
    AUTO(environment) environment = message_get_environment(&call->arguments);
    AUTO(string_list) variables = login_variables(&environment);
    struct fact_writer writer = {call, &variables};
    struct utsname system;
    if (uname(&system) < 0)
        return error_errno(error, "cannot read the host's name");
    fact_put(&writer, system.nodename, "hostname");
    fact_put(&writer, system.release, "system/kernel");
    if (put_network(&writer, error) < 0)
        return -1;
    put_variable(&writer, "USER", getenv("USER"));
    put_variable(&writer, "SSH_CONNECTION", getenv("SSH_CONNECTION"));
    put_variable(&writer, "CUDA_VISIBLE_DEVICES",
                 variables_get(&variables, "CUDA_VISIBLE_DEVICES"));
    put_nccl_settings(&writer);
    put_system(&writer);
    put_gpus(&writer);
    put_rdma(&writer);
    return 0;
}
