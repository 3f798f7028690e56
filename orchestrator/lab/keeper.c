#include "keeper.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"
#include "network.h"
#include "sshd.h"

enum {
    HOSTS_STARTING_AT_ONCE = 32,
    /* For sessions that have just lost their connection to remove their temporary files. */
    GRACE_SECONDS = 1,
    /* A process that is stuck in a driver outlasts SIGKILL. */
    STOP_TIMEOUT_SECONDS = 15,
    STATUS_LIMIT = 4096,
};

struct keeper {
    pid_t pid;
    int connection;
};

/* Lets go of the controller's terminal, signal handlers, locks and output. */
static int detach(int connection, int lock, struct error *error)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    prctl(PR_SET_NAME, "lab-keeper");
    if (setsid() < 0 || chdir("/") < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_errno(error, "cannot detach the lab's keeper");

    AUTO(string_list) names = {0};
    if (folder_list("/proc/self/fd", &names, error) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t fd;
        if (text_to_number(names.items[i], INT_MAX, &fd) && (int)fd != connection &&
            (int)fd != lock)
            close((int)fd);
    }
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (open("/dev/null", O_RDWR) < 0)
            return error_errno(error, "cannot open /dev/null");
    }
    return 0;
}

/* After a failure the keeper exits, which closes the reports that are left. */
static int start_hosts(const struct lab_layout *layout, pid_t *listeners, struct error *error)
{
    const struct cluster *cluster = layout->cluster;
    int reports[HOSTS_STARTING_AT_ONCE] = {0};
    for (size_t first = 0; first < cluster->host_count; first += COUNT_OF(reports)) {
        size_t end = first + COUNT_OF(reports);
        if (end > cluster->host_count)
            end = cluster->host_count;
        for (size_t i = first; i < end; i++) {
            if (!cluster->hosts[i].selected)
                continue;
            listeners[i] = sshd_spawn(layout, i, &reports[i - first], error);
            if (listeners[i] < 0)
                return -1;
        }
        for (size_t i = first; i < end; i++) {
            if (cluster->hosts[i].selected && sshd_await(layout, i, reports[i - first], error) < 0)
                return -1;
        }
    }
    return 0;
}

/* Reaps the children that have ended, and tells whether any is left. */
static bool has_children(void)
{
    pid_t child;
    do
        child = waitpid(-1, NULL, WNOHANG);
    while (child > 0);
    return child == 0;
}

static bool is_child(const char *pid_text)
{
    AUTO(buffer) status = {0};
    struct error ignored;
    AUTO_FREE char *path = xformat("/proc/%s/status", pid_text);
    AUTO_FREE char *line = xformat("\nPPid:\t%d\n", (int)getpid());
    file_read(path, STATUS_LIMIT, &status, &ignored);
    return strstr(buffer_text(&status), line) != NULL;
}

/* A child's id cannot pass to another process until it is reaped, so this hits only our own. */
static void kill_children(void)
{
    AUTO(string_list) names = {0};
    struct error ignored;
    folder_list("/proc", &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        uint64_t pid;
        if (text_to_number(names.items[i], INT_MAX, &pid) && is_child(names.items[i]))
            kill((pid_t)pid, SIGKILL);
    }
}

static void end_hosts(const pid_t *listeners, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (listeners[i] > 0 && waitpid(listeners[i], NULL, WNOHANG) == 0)
            kill(listeners[i], SIGKILL);
    }
    /* The children of each one killed become ours, for the next round. */
    double deadline = clock_seconds() + GRACE_SECONDS;
    while (has_children()) {
        if (clock_seconds() > deadline)
            kill_children();
        poll(NULL, 0, 2);
    }
}

/* Tells the controller how the start went, by an error that is empty on success. */
_Noreturn static void keep(const struct lab_layout *layout, int connection, int lock)
{
    struct error error = {0};
    pid_t *listeners = xcalloc(layout->cluster->host_count, sizeof(*listeners));
    if (detach(connection, lock, &error) == 0)
        start_hosts(layout, listeners, &error);

    /* Orphans are reaped by the kernel meanwhile. */
    signal(SIGCHLD, SIG_IGN);
    char nothing;
    if (write_all(connection, &error, sizeof(error)) == 0)
        read_full(connection, &nothing, 1);
    signal(SIGCHLD, SIG_DFL);

    end_hosts(listeners, layout->cluster->host_count);
    free(listeners);
    _exit(EXIT_SUCCESS);
}

struct keeper *keeper_start(const struct lab_layout *layout, int lock, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        error_format_errno(error, "cannot make a socket pair");
        return NULL;
    }
    pid_t pid = fork();
    if (pid == 0)
        keep(layout, ends[1], lock);
    close(ends[1]);

    struct keeper *keeper = xcalloc(1, sizeof(*keeper));
    *keeper = (struct keeper){.pid = pid, .connection = ends[0]};
    if (pid < 0)
        error_format_errno(error, "cannot start a process");
    else if (read_full(keeper->connection, error, sizeof(*error)) != sizeof(*error))
        error_format(error, "its keeper process was killed");
    else if (!error->text[0])
        return keeper;
    keeper_stop(keeper);
    return NULL;
}

void keeper_stop(struct keeper *keeper)
{
    if (!keeper)
        return;
    struct timeval timeout = {.tv_sec = STOP_TIMEOUT_SECONDS};
    setsockopt(keeper->connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    shutdown(keeper->connection, SHUT_WR);
    char nothing;
    if (read_full(keeper->connection, &nothing, 1) == 0)
        lab_child_succeeds(keeper->pid);
    close(keeper->connection);
    free(keeper);
}
