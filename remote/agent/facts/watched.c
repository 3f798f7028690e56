#include "watched.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../processes.h"
#include "../tasks.h"
#include "common/clock.h"

enum {
    MAX_OUTPUT = 2 << 20,
    MAX_ERRORS = 2000,
    FIRST_FREE_FD = 10,
    POLL_MILLISECONDS = 200,
    EXIT_POLL_MILLISECONDS = 2,
};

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
