/*
 * The wrapper around each rank. The program's words, variables and output bypass mpirun, whose
 * handling of all three differs between hosts and versions.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../facts/facts.h"
#include "../support/files.h"
#include "../support/processes.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"
#include "job.h"
#include "rank_variables.h"

/* What NCCL would see, in its variables or its files; or NULL. */
static char *setting(const char *name)
{
    AUTO(string_list) variables = variables_of_process();
    const char *home = getenv("HOME");
    return nccl_setting(&variables, home ? home : "", name);
}

/* People choose these levels to keep their terminal quiet, which this log never reaches. */
static bool is_quiet(const char *level)
{
    return !level || strncasecmp(level, "WARN", strlen("WARN")) == 0 ||
           strncasecmp(level, "VERSION", strlen("VERSION")) == 0;
}

/* NCCL expands %h and %p in the name. */
static void set_file(const char *path)
{
    AUTO(buffer) escaped = {0};
    for (; *path; path++)
        buffer_append(&escaped, *path == '%' ? "%%" : path, *path == '%' ? 2 : 1);
    setenv("NCCL_DEBUG_FILE", buffer_text(&escaped), 1);
}

/*
 * Sets NCCL's variables in this process, so that it logs at least its set-up.
 * Returns the descriptor to read the log from, or -1 if the user sends it elsewhere.
 */
static int nccl_log_divert(const char *folder, uint32_t rank)
{
    AUTO_FREE char *file = setting("NCCL_DEBUG_FILE");
    AUTO_FREE char *level = setting("NCCL_DEBUG");
    AUTO_FREE char *subsystems = setting("NCCL_DEBUG_SUBSYS");
    AUTO_FREE char *path = xformat("%s/nccl.%u", folder, rank);
    /* Open for writing too, so that it has no end while the rank's processes come and go. */
    int fd = !file && mkfifo(path, 0600) == 0 ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd >= 0)
        set_file(path);
    if (fd >= 0 && is_quiet(level)) {
        setenv("NCCL_DEBUG", "INFO", 1);
        /* These, NCCL's default, speak only while it connects; others may at every call. */
        if (subsystems)
            setenv("NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV", 1);
    }
    return fd;
}

static const struct {
    int fd;
    enum job_report report;
} streams[] = {
    {STDOUT_FILENO, JOB_RANK_OUTPUT},
    {STDERR_FILENO, JOB_RANK_DIAGNOSTICS},
    {JOB_RECORDS_FD, JOB_RANK_RECORDS},
    {-1, JOB_RANK_NCCL_LOG},
};

enum {
    STREAM_COUNT = COUNT_OF(streams),
    PIPE_COUNT = STREAM_COUNT - 1, /* NCCL opens its log by name */
    ORPHAN_POLL_MS = 500,
    ORPHANED_SECONDS = 1,
    DRAIN_SECONDS = 1,
};

struct rank {
    uint32_t number;
    int reports;
    int notice;
    pid_t program;
    char *trouble; /* why the program cannot start, or NULL */
    int pipes[STREAM_COUNT][2];
    struct rank_request request;
};

static _Noreturn void become_program(const struct rank *rank, int loading)
{
    loading = fcntl(loading, F_DUPFD_CLOEXEC, JOB_RECORDS_FD + 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signals_restore();
    open_files_raise_limit();
    /* mpirun would feed rank 0 from an input that never ends. */
    if (!rank->request.reads_input)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    for (size_t i = 0; i < PIPE_COUNT; i++) {
        dup2(rank->pipes[i][1], streams[i].fd);
        fcntl(streams[i].fd, F_SETFD, 0);
    }
    char *const *words = rank->request.words.items;
    if (!rank->trouble && words)
        execvp(words[0], words);
    int cause = errno;
    write_all(loading, "!", 1);
    if (rank->trouble)
        dprintf(STDERR_FILENO, "nccl-agent: %s\n", rank->trouble);
    else if (words)
        dprintf(STDERR_FILENO, "nccl-agent: cannot start %s: %s\n", words[0], strerror(cause));
    _exit(rank->trouble ? 1 : cause == ENOENT ? 127 : 126);
}

static ssize_t forward(const struct rank *rank, size_t stream)
{
    char chunk[16384];
    ssize_t got = read(rank->pipes[stream][0], chunk, sizeof(chunk));
    if (got > 0)
        job_report(rank->reports, streams[stream].report, rank->number, chunk, (size_t)got);
    return got;
}

/* Only what is there now: a child that the program left behind may write for ever. */
static void forward_rest(const struct rank *rank, size_t stream)
{
    int left = 0;
    ioctl(rank->pipes[stream][0], FIONREAD, &left);
    for (ssize_t got = 1; left > 0 && got > 0; left -= (int)got)
        got = forward(rank, stream);
}

/* Returns whether someone other than the program has sent SIGTERM. */
static bool take_signals(const struct rank *rank, int signals)
{
    bool is_told_to_stop = false;
    struct signalfd_siginfo info;
    while (read(signals, &info, sizeof(info)) > 0)
        is_told_to_stop |= info.ssi_signo == SIGTERM && (pid_t)info.ssi_pid != rank->program;
    return is_told_to_stop;
}

/* How far the program and what it has started have come. */
struct watch {
    int status; /* -1 until the program has ended */
    bool has_children;
    bool is_told_to_stop;
    bool has_notice;
    struct string_list notified; /* children that have had SIGTERM */
    double writer_seen;          /* when a child that reads no pipe last was */
};

/* Orphans come to us too. */
static void reap(const struct rank *rank, struct watch *watch)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        if (pid == rank->program)
            watch->status = status;
    watch->has_children = pid == 0;
}

static void notify(struct watch *watch, const char *pid)
{
    if (string_list_contains(&watch->notified, pid))
        return;
    pid_t child = (pid_t)strtol(pid, NULL, 10);
    kill(child, SIGTERM);
    kill(child, SIGCONT);
    string_list_add(&watch->notified, pid);
}

static bool reads_a_pipe(const char *pid)
{
    AUTO_FREE char *path = xformat("/proc/%s/fd/0", pid);
    struct stat status;
    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

/*
 * Each child gets one SIGTERM: the program, and then those that it leaves to us, as a shell does
 * the real program. The whole family at once would cost a trainer its data loader. A pipeline's
 * later parts, such as tee, get theirs only after the first is gone, which may be printing.
 */
static void pass_notice_on(const struct rank *rank, struct watch *watch)
{
    AUTO(string_list) pids = names_in("/proc");
    AUTO(string_list) readers = {0};
    for (size_t i = 0; i < pids.count; i++) {
        const char *pid = pids.items[i];
        if (process_parent(pid) != getpid())
            continue;
        if (strtol(pid, NULL, 10) != rank->program && reads_a_pipe(pid)) {
            string_list_add(&readers, pid);
        } else {
            watch->writer_seen = clock_seconds();
            notify(watch, pid);
        }
    }
    for (size_t i = 0; i < readers.count; i++)
        if (clock_seconds() - watch->writer_seen > DRAIN_SECONDS)
            notify(watch, readers.items[i]);
}

static void report_leftovers(const struct rank *rank)
{
    AUTO(buffer) list = {0};
    leftovers_list(&list);
    if (list.size)
        job_report(rank->reports, JOB_RANK_LEFTOVERS, rank->number, list.data, list.size);
}

static bool is_over(const struct watch *watch)
{
    bool is_saving = watch->has_notice && watch->has_children && !watch->is_told_to_stop;
    return watch->status >= 0 && !is_saving;
}

static void await_program(const struct rank *rank, int signals, struct watch *watch)
{
    enum {
        SIGNALS = STREAM_COUNT,
        NOTICE,
        REPORTS,
        FD_COUNT
    };
    struct pollfd fds[FD_COUNT] = {[SIGNALS] = {signals, POLLIN, 0},
                                   [NOTICE] = {rank->notice, POLLIN, 0},
                                   [REPORTS] = {rank->reports, 0, 0}};
    for (size_t i = 0; i < STREAM_COUNT; i++)
        fds[i] = (struct pollfd){rank->pipes[i][0], POLLIN, 0};
    while (!is_over(watch)) {
        /* Nothing tells us of a grandchild that becomes our child. */
        poll(fds, FD_COUNT, watch->has_notice && watch->status >= 0 ? ORPHAN_POLL_MS : -1);
        for (size_t i = 0; i < STREAM_COUNT; i++)
            if (fds[i].revents && forward(rank, i) <= 0)
                fds[i].fd = -1;
        /* Signals first: a SIGCHLD read after the look would leave nothing to wake the poll. */
        if (take_signals(rank, signals)) {
            watch->is_told_to_stop = true;
            if (watch->status < 0)
                kill(rank->program, SIGTERM);
        }
        reap(rank, watch);
        watch->has_notice |= fds[NOTICE].revents;
        if (fds[NOTICE].revents || (watch->has_notice && watch->status >= 0))
            pass_notice_on(rank, watch);
        fds[NOTICE].fd = watch->has_notice ? -1 : rank->notice;
        /* The agent is gone. If the supervisor is too, nobody else will end the program. */
        if (fds[REPORTS].revents) {
            children_signal(SIGTERM, 0);
            sleep(ORPHANED_SECONDS);
            descendants_kill();
            _exit(1);
        }
    }
}

static int watch_program(const struct rank *rank, int signals)
{
    struct watch watch = {.status = -1};
    await_program(rank, signals, &watch);
    string_list_release(&watch.notified);
    watch.is_told_to_stop |= take_signals(rank, signals);
    bool was_asked = watch.is_told_to_stop || watch.has_notice;
    if (watch.status == 0 && !was_asked)
        report_leftovers(rank);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        forward_rest(rank, i);
    struct rank_exit ending = {(uint8_t)exit_status_of(watch.status),
                               (uint8_t)(WIFSIGNALED(watch.status) ? WTERMSIG(watch.status) : 0),
                               was_asked};
    AUTO(buffer) report = {0};
    rank_exit_put(&report, &ending);
    job_report(rank->reports, JOB_RANK_EXIT, rank->number, report.data, report.size);
    /* See job_notice_open. */
    struct pollfd fds[] = {{signals, POLLIN, 0}, {rank->reports, 0, 0}};
    while (watch.has_notice && !watch.is_told_to_stop && !fds[1].revents) {
        poll(fds, COUNT_OF(fds), -1);
        watch.is_told_to_stop = take_signals(rank, signals);
    }
    return ending.status;
}

/* The kernel leaves out the processors that are not ours. */
static void drop_binding(void)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof(all));
    sched_setaffinity(0, sizeof(all), &all);
}

/* The file holds the login's variables, an environment, a rank_request, and any rank_setup. */
static void adopt_settings(struct rank *rank, const char *folder, const struct buffer *file)
{
    struct wire_reader reader = wire_read(file);
    AUTO(string_list) login = message_get_list(&reader);
    AUTO(environment) environment = message_get_environment(&reader);
    rank->request = rank_request_get(&reader);
    AUTO(rank_setup) setup = rank_setup_get(&reader);
    const char *home = getenv("HOME");
    if (rank->request.starts_in_home && home && chdir(home) == 0)
        setenv("PWD", home, 1);
    if (*setup.folder && chdir(setup.folder) < 0)
        rank->trouble = xformat("cannot enter the folder %s: %m", setup.folder);
    else if (*setup.folder)
        setenv("PWD", setup.folder, 1);
    rank_variables_adopt(&login, &environment, &setup);
    if (setup.drops_binding)
        drop_binding();
    if (rank->request.pins_versions)
        rank_variables_pin_versions(&rank->request.words);
    rank->pipes[PIPE_COUNT][0] =
        rank->request.keeps_nccl_log ? nccl_log_divert(folder, rank->number) : -1;
}

static int prepare(struct rank *rank, struct error *error)
{
    const char *folder = getenv(JOB_FOLDER_VARIABLE);
    const char *number_text = getenv("OMPI_COMM_WORLD_RANK");
    uint64_t number;
    if (!folder || !number_text || !text_to_number(number_text, INT32_MAX, &number))
        return error_set(error, "this works only under the mpirun that nccl-orchestrate starts");
    rank->number = (uint32_t)number;
    rank->reports = job_reports_open(folder, O_WRONLY);
    if (rank->reports < 0)
        return error_errno(error, "cannot report to the agent");
    for (size_t i = 0; i < PIPE_COUNT; i++)
        if (pipe2(rank->pipes[i], O_CLOEXEC) < 0)
            return error_errno(error, "cannot make a pipe");
    rank->notice = job_notice_open(folder);
    AUTO_FREE char *path = xformat("%s/rank", folder);
    AUTO(buffer) file = {0};
    if (file_read(path, 2 * PROTOCOL_MAX_START, &file, error) < 0)
        return -1;
    adopt_settings(rank, folder, &file);
    return 0;
}

/* `loading` closes when the child has become the program. One that cannot writes to it. */
static void report_if_loaded(const struct rank *rank, int loading)
{
    AUTO(buffer) pid = {0};
    wire_put_u32(&pid, (uint32_t)rank->program);
    if (read_full(loading, &(char){0}, 1) == 0)
        job_report(rank->reports, JOB_RANK_PROCESS, rank->number, pid.data, pid.size);
    close(loading);
}

int rank_main(void)
{
    struct rank rank = {0};
    struct error error;
    if (prepare(&rank, &error) < 0) {
        fprintf(stderr, JOB_RANK_NAME ": %s\n", error.text);
        return 1;
    }
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    job_report(rank.reports, JOB_RANK_STARTED, rank.number, "", 0);
    int loading[2];
    rank.program = pipe2(loading, O_CLOEXEC) < 0 ? -1 : fork();
    if (rank.program < 0) {
        perror(JOB_RANK_NAME ": cannot start a process");
        return 1;
    }
    if (rank.program == 0)
        become_program(&rank, loading[1]);
    close(loading[1]);
    report_if_loaded(&rank, loading[0]);
    for (size_t i = 0; i < PIPE_COUNT; i++)
        close(rank.pipes[i][1]);
    return watch_program(&rank, signalfd(-1, &watched, SFD_NONBLOCK));
}
