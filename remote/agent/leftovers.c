#include "leftovers.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/tasks.h"
#include "common/text.h"
#include "processes.h"

enum {
    SETTLE_SECONDS = 1,
    MAX_LIST = 2048, /* fits one of a job's reports */
};

/* The far end of a pipe, such as `> >(tee log)`, ends by itself a moment after the command. */
static bool children_remain(void)
{
    double deadline = clock_seconds() + SETTLE_SECONDS;
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) >= 0 && clock_seconds() < deadline)
        if (reaped == 0)
            usleep(10000);
    return reaped >= 0;
}

static bool ignores_hangup(const char *pid)
{
    static const char field[] = "\nSigIgn:";
    AUTO_FREE char *status = process_read(pid, "status");
    const char *mask = strstr(status, field);
    return mask && strtoull(mask + strlen(field), NULL, 16) & 1U << (SIGHUP - 1);
}

void leftovers_list(struct buffer *list)
{
    AUTO(string_list) pids = {0};
    struct error ignored;
    if (children_remain())
        folder_list("/proc", &pids, &ignored);
    for (size_t i = 0; i < pids.count && list->size < MAX_LIST; i++) {
        if (process_parent(pids.items[i]) != getpid())
            continue;
        AUTO_FREE char *name = process_read(pids.items[i], "comm");
        leftover_put(list, &(struct leftover){text_trim(name), ignores_hangup(pids.items[i])});
    }
}
