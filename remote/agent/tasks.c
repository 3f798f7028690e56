#include "tasks.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"

static task_f *const tasks[TASK_KIND_COUNT] = {
    [TASK_OWNER] = task_owner,
    [TASK_CLAIM] = task_claim,
    [TASK_LOCK] = task_lock,
    [TASK_FACTS] = task_facts,
    [TASK_PROBE] = task_probe,
    [TASK_READ_ACS] = task_read_acs,
    [TASK_INVENTORY] = task_inventory,
    [TASK_FIND_LIBRARIES] = task_find_libraries,
    [TASK_BUILD] = task_build,
    [TASK_PRUNE_OWN_TREES] = task_prune_own_trees,
    [TASK_LISTEN] = task_listen,
    [TASK_CONNECT] = task_connect,
    [TASK_AUTHORIZE] = task_authorize,
    [TASK_PROFILE] = task_profile,
    [TASK_PLACE_FILES] = task_place_files,
    [TASK_SYNC_TREE] = task_sync_tree,
    [TASK_ARTIFACT_VERSIONS] = task_artifact_versions,
    [TASK_PRUNE_ARTIFACTS] = task_prune_artifacts,
    [TASK_REMOVE_PREFIX] = task_remove_prefix,
    [TASK_IMAGE] = task_image,
    [TASK_REMOVE_IMAGE] = task_remove_image,
    [TASK_CONTAINER] = task_container,
    [TASK_EXEC] = task_exec,
    [TASK_USER_EXEC] = task_exec,
    [TASK_JOB] = task_job,
    [TASK_INQUIRE] = task_inquire,
    [TASK_LIST_JOBS] = task_list_jobs,
};

void task_run(enum task_kind kind, struct task_call *call)
{
    struct error error;
    call->failure = TASK_FAILED;
    int result = kind < TASK_KIND_COUNT ? tasks[kind](call, &error)
                                        : error_set(&error, "the agent has no task %u", kind);
    if (result == 0)
        _exit(write_all(STDOUT_FILENO, call->output.data, call->output.size) < 0);
    if (error_is_lack_of_room(&error))
        call->failure = TASK_NO_ROOM;
    write_all(STDERR_FILENO, error.text, strlen(error.text));
    _exit((int)call->failure);
}

void task_change(struct task_call *call, enum change_action action, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    change_put(&call->output, &(struct change){action, text});
}

void task_still_working(void)
{
    static double last_sent;
    double now = clock_seconds();
    if (now - last_sent >= 1) {
        last_sent = now;
        write_all(REPORT_FD, ".", 1);
    }
}

struct string_list login_variables(const struct environment *environment)
{
    struct string_list variables = variables_of_process();
    environment_apply(environment, &variables);
    return variables;
}
