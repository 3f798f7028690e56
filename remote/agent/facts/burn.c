/* Becoming nccl-burn, which comes with the request. */
#include <unistd.h>

#include "common/files.h"
#include "common/tasks.h"
#include "facts.h"

int task_burn(struct task_call *call, struct error *error)
{
    AUTO(burn_request) request = burn_request_get(&call->arguments);
    AUTO(string_list) variables = login_variables(&request.environment);
    int program = take_program(call, request.program);
    if (program < 0 || !request.words.count)
        return error_set(error, "no program may run from memory or /tmp");
    char ignored;
    write_all(STDOUT_FILENO, "\n", 1);
    read_full(STDIN_FILENO, &ignored, 1);
    fexecve(program, request.words.items, variables.items);
    return error_errno(error, "cannot start nccl-burn");
}
