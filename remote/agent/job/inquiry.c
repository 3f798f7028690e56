/* Looks at the ranks of a job that hangs, without touching them. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../facts/sheet.h"
#include "../processes.h"
#include "../tasks.h"
#include "common/files.h"
#include "common/text.h"
#include "ras.h"

enum {
    WATCH_MICROSECONDS = 400000,
    MAX_FAMILY = 256,
};

struct process {
    uint32_t rank;
    char *pid;
    char state;
    char *activity; /* changes whenever its main thread runs */
};

struct processes {
    struct process *items;
    size_t count;
};

static void observe(struct process *process)
{
    enum {
        USER_TIME = 11,
        SYSTEM_TIME
    };
    char *main_thread = xformat("%s/task/%s", process->pid, process->pid);
    struct string_list stat = process_stat(main_thread);
    const char *switches = strstr(process_read(process->pid, "status"), "voluntary_ctxt_switches");
    bool exists = stat.count > SYSTEM_TIME;
    process->state = (char)(exists ? *stat.items[0] : 'X');
    process->activity = xformat("%s %s %s", exists ? stat.items[USER_TIME] : "",
                                exists ? stat.items[SYSTEM_TIME] : "", switches ? switches : "");
}

/* The program may be a script around the real one. Parents come before their children. */
static void add_descendants(struct processes *processes)
{
    struct string_list parents = {0};
    AUTO(string_list) pids = names_in("/proc");
    for (size_t i = 0; i < pids.count; i++)
        string_list_addf(&parents, "%d", (int)process_parent(pids.items[i]));
    size_t limit = processes->count * MAX_FAMILY;
    for (size_t parent = 0; parent < processes->count; parent++)
        for (size_t i = 0; i < pids.count && processes->count < limit; i++)
            if (strcmp(parents.items[i], processes->items[parent].pid) == 0) {
                struct process child = {processes->items[parent].rank, .pid = pids.items[i]};
                *APPEND(processes->items, processes->count) = child;
            }
}

static void report(struct process *process, struct buffer *out)
{
    const char *activity = process->activity;
    observe(process);
    process_state_put(
        out, &(struct process_state){
                 .rank = process->rank,
                 .pid = (uint32_t)strtoul(process->pid, NULL, 10),
                 .state = (uint8_t)process->state,
                 .has_run = process->state == 'R' || strcmp(activity, process->activity) != 0,
                 .name = text_trim(process_read(process->pid, "comm")),
                 .waits_in = text_trim(process_read(process->pid, "wchan")),
             });
}

int task_inquire(struct task_call *call, UNUSED struct error *error)
{
    bool asks_nccl = wire_get_u8(&call->arguments);
    struct processes processes = {0};
    while (wire_more(&call->arguments)) {
        struct rank_pid rank = rank_pid_get(&call->arguments);
        *APPEND(processes.items, processes.count) =
            (struct process){rank.rank, .pid = xformat("%u", rank.pid)};
    }
    add_descendants(&processes);
    struct string_list pids = {0};
    for (size_t i = 0; i < processes.count; i++) {
        observe(&processes.items[i]);
        string_list_add(&pids, processes.items[i].pid);
    }
    usleep(WATCH_MICROSECONDS);
    struct buffer states = {0};
    for (size_t i = 0; i < processes.count; i++) {
        report(&processes.items[i], &states);
        asks_nccl = asks_nccl && processes.items[i].state != 'T';
    }
    /* At once, since NCCL may never answer. */
    write_all(STDOUT_FILENO, states.data, states.size);
    signal(SIGPIPE, SIG_IGN);
    if (asks_nccl)
        ras_copy_status(&pids, REPORT_FD);
    return 0;
}
