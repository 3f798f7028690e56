/* What a job's ranks are doing, by /proc and by the status port of NCCL 2.24 and later (RAS). */
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/processes.h"
#include "../support/task.h"
#include "common/files.h"
#include "common/text.h"

enum {
    RAS_PORT = 28028,
    MAX_TABLE = 64 << 20,
    MAX_STATUS = 1 << 20,
    WATCH_MICROSECONDS = 400000,
    MAX_FAMILY = 256,
};

/* Adds the port's listening sockets, as links under /proc/PID/fd name them. */
static bool find_listeners(const char *table_path, struct string_list *sockets)
{
    enum {
        LOCAL_ADDRESS = 1,
        STATE = 3,
        INODE = 9
    };
    AUTO_FREE char *table = file_start(table_path, MAX_TABLE);
    AUTO(string_list) rows = {0};

    size_t known = sockets->count;
    AUTO_FREE char *port = xformat(":%04X", RAS_PORT);
    text_split(table, "\n", &rows);
    for (size_t i = 0; i < rows.count; i++) {
        AUTO(string_list) fields = {0};
        text_split(rows.items[i], " ", &fields);
        if (fields.count > INODE && text_ends_with(fields.items[LOCAL_ADDRESS], port) &&
            strcmp(fields.items[STATE], "0A") == 0)
            string_list_addf(sockets, "socket:[%s]", fields.items[INODE]);
    }

    return sockets->count > known;
}

static void add_open_files(const char *pid, struct string_list *files)
{
    AUTO_FREE char *folder = xformat("/proc/%s/fd", pid);
    AUTO(string_list) fds = names_in("%s", folder);
    for (size_t i = 0; i < fds.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s", folder, fds.items[i]);
        char *target = link_read(path);
        if (target)
            string_list_adopt(files, target);
    }
}

/* Jobs share the port, and the kernel gives a connection to any of them. */
static bool holds_all(const struct string_list *pids, const struct string_list *sockets)
{
    AUTO(string_list) files = {0};
    for (size_t i = 0; i < pids->count; i++)
        add_open_files(pids->items[i], &files);
    bool holds = true;
    for (size_t i = 0; i < sockets->count; i++)
        holds = holds && string_list_contains(&files, sockets->items[i]);
    return holds;
}

static int connect_to_loopback(bool over_ipv4)
{
    struct sockaddr_in ipv4 = {AF_INET, htons(RAS_PORT), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 ipv6 = {AF_INET6, htons(RAS_PORT), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = socket(over_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || (over_ipv4 ? connect(fd, (struct sockaddr *)&ipv4, sizeof(ipv4))
                             : connect(fd, (struct sockaddr *)&ipv6, sizeof(ipv6))) == 0)
        return fd;
    close(fd);
    return -1;
}

static void read_status(const struct string_list *pids, struct buffer *status)
{
    static const char request[] = "TIMEOUT 1\nVERBOSE STATUS\n";
    AUTO(string_list) sockets = {0};
    bool over_ipv4 = find_listeners("/proc/net/tcp", &sockets);
    find_listeners("/proc/net/tcp6", &sockets);
    int fd = sockets.count && holds_all(pids, &sockets) ? connect_to_loopback(over_ipv4) : -1;
    if (fd < 0)
        return;
    char chunk[4096];
    ssize_t got = write_all(fd, request, strlen(request)) < 0 ? 0 : 1;
    while (got > 0 && (got = read(fd, chunk, sizeof(chunk))) > 0)
        buffer_append_capped(status, chunk, (size_t)got, MAX_STATUS);
    close(fd);
}

/* The ranks of a job that is merely slow differ in their counts too, but not for long. */
static bool lasts(const struct string_list *pids, const char *mismatch)
{
    AUTO(buffer) later = {0};
    sleep(1);
    read_status(pids, &later);
    return text_ends_with(buffer_text(&later), mismatch);
}

/* Copies the status to `out`, unless a process other than these listens there too. May block for
 * ever. */
static void ras_copy_status(const struct string_list *pids, int out)
{
    AUTO(buffer) status = {0};
    read_status(pids, &status);
    const char *text = buffer_text(&status);
    const char *mismatch = strstr(text, ") MISMATCH\n");
    size_t settled = mismatch ? (size_t)(mismatch - text) : status.size;
    write_all(out, text, settled);
    if (mismatch) {
        const char *rest = lasts(pids, mismatch) ? mismatch : ") is still making progress\n";
        write_all(out, rest, strlen(rest));
    }
}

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
                struct process child = {processes->items[parent].rank,
                                        .pid = xstrdup(pids.items[i])};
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

int task_snapshot(struct task_call *call, UNUSED struct error *error)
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
