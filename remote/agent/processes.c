#include "processes.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"
#include "facts/sheet.h"

/* A process stuck in a driver ignores even SIGKILL; it dies when the driver lets go. */
enum {
    KILL_TIMEOUT_SECONDS = 8
};

int exit_status_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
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
