#include "processes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/tasks.h"
#include "common/text.h"
#include "files.h"
#include "task.h"

enum {
    SETTLE_SECONDS = 1,
    MAX_LIST = 2048, /* fits one of a job's reports */
    MAX_OUTPUT = 2 << 20,
    MAX_ERRORS = 2000,
    FIRST_FREE_FD = 10,
    POLL_MILLISECONDS = 200,
    EXIT_POLL_MILLISECONDS = 2,
};

/* A process stuck in a driver ignores even SIGKILL; it dies when the driver lets go. */
enum {
    KILL_TIMEOUT_SECONDS = 8
};

int exit_status_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void descriptors_keep(int *fds, int count)
{
    for (int i = 0; i < count; i++)
        fds[i] = fcntl(fds[i] < 0 ? open("/dev/null", O_RDWR) : fds[i], F_DUPFD, count);
    for (int i = 0; i < count; i++)
        dup3(fds[i], i, i > STDERR_FILENO ? O_CLOEXEC : 0);
    closefrom(count);
}

void signals_restore(void)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void finish_despite_stop(void)
{
    signal(SIGTERM, SIG_IGN);
}

char *process_read(const char *pid, const char *name)
{
    AUTO_FREE char *path = xformat("/proc/%s/%s", pid, name);
    return file_start(path, 16384);
}

struct string_list process_stat(const char *pid)
{
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    AUTO_FREE char *stat = process_read(pid, "stat");
    const char *name_end = strrchr(stat, ')');
    struct string_list fields = {0};
    text_split(name_end ? name_end + 1 : "", " ", &fields);
    return fields;
}

pid_t process_parent(const char *pid)
{
    uint64_t number;
    if (!text_to_number(pid, INT32_MAX, &number))
        return -1;
    AUTO(string_list) stat = process_stat(pid);
    bool is_known = stat.count > 1 && text_to_number(stat.items[1], INT32_MAX, &number);
    return is_known ? (pid_t)number : -1;
}

/* Only direct children are ever signalled: their ids cannot be reused until we reap them. */
void children_signal(int signal, pid_t spared)
{
    AUTO(string_list) names = names_in("/proc");
    for (size_t i = 0; i < names.count; i++) {
        uint64_t pid;
        if (text_to_number(names.items[i], INT32_MAX, &pid) && (pid_t)pid != spared &&
            process_parent(names.items[i]) == getpid())
            kill((pid_t)pid, signal);
    }
}

void descendants_kill(void)
{
    double deadline = clock_seconds() + KILL_TIMEOUT_SECONDS;
    for (;;) {
        pid_t pid = waitpid(-1, NULL, WNOHANG);
        if (pid < 0 || clock_seconds() > deadline)
            return;
        if (pid == 0) {
            children_signal(SIGKILL, 0);
            usleep(5000);
        }
    }
}

void process_become(const struct string_list *words, const struct string_list *variables)
{
    if (words->count == 0)
        _exit(127);
    environ = variables->items;
    execvp(words->items[0], words->items);
    int cause = errno;
    dprintf(STDERR_FILENO, "nccl-agent: cannot start %s: %s\n", words->items[0], strerror(cause));
    _exit(cause == ENOENT ? 127 : 126);
}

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

/* It keeps none of the task's pipes: one that is stuck in a driver would hold them open. */
static _Noreturn void become(int program, const struct string_list *words,
                             const struct string_list *variables, const int *ends, int output_fd)
{
    program = program < 0 ? -1 : fcntl(program, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    dup2(ends[0], output_fd);
    signals_restore();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (program < 0)
        process_become(words, variables);
    fexecve(program, words->items, variables->items);
    perror(words->items[0]);
    _exit(126);
}

void watched_start(struct watched *child, int program, const struct string_list *words,
                   const struct string_list *variables, int output_fd)
{
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    bool has_pipes = pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0;
    *child = (struct watched){.pid = has_pipes ? fork() : -1,
                              .ends = {output[0], errors[0]},
                              .last_heard = clock_seconds()};
    if (child->pid == 0)
        become(program, words, variables, (int[]){output[1], errors[1]}, output_fd);
    if (child->pid < 0) {
        buffer_printf(&child->errors, "cannot start a process: %m");
        child->wait_status = W_EXITCODE(126, 0);
    }
    close(output[1]);
    close(errors[1]);
}

/* Returns whether there was anything to read. */
static bool read_some(struct watched *child, int which)
{
    char chunk[16384];
    if (child->ends[which] < 0 || poll(&(struct pollfd){child->ends[which], POLLIN, 0}, 1, 0) <= 0)
        return false;
    ssize_t got = read(child->ends[which], chunk, sizeof(chunk));
    if (got <= 0) {
        close(child->ends[which]);
        child->ends[which] = -1;
    } else if (which == 1) {
        buffer_append_capped(&child->errors, chunk, (size_t)got, MAX_ERRORS);
    } else if (buffer_append_capped(&child->output, chunk, (size_t)got, MAX_OUTPUT)) {
        child->last_heard = clock_seconds();
    }
    return got > 0;
}

static bool is_running(struct watched *child, double seconds)
{
    if (child->pid < 0)
        return false;
    read_some(child, 0);
    read_some(child, 1);
    bool has_ended = waitpid(child->pid, &child->wait_status, WNOHANG) != 0;
    if (!has_ended && clock_seconds() - child->last_heard < seconds)
        return true;
    child->is_stuck = !has_ended;
    if (child->is_stuck)
        kill(child->pid, SIGKILL);
    child->pid = -1;
    while (child->output.size < MAX_OUTPUT && read_some(child, 0))
        continue;
    read_some(child, 1);
    return false;
}

void watched_await(struct watched *children, size_t count, double seconds)
{
    AUTO_FREE struct pollfd *ends = xcalloc(2 * count, sizeof(*ends));
    for (;;) {
        nfds_t polled = 0;
        int timeout = POLL_MILLISECONDS;
        for (struct watched *child = children; child < children + count; child++) {
            if (!is_running(child, seconds))
                continue;
            ends[polled++] = (struct pollfd){child->ends[0], POLLIN, 0};
            ends[polled++] = (struct pollfd){child->ends[1], POLLIN, 0};
            if (child->ends[0] < 0)
                timeout = EXIT_POLL_MILLISECONDS;
        }
        if (polled == 0)
            break;
        task_still_working();
        poll(ends, polled, timeout);
    }
}
