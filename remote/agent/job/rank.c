/*
 * The wrapper around each rank. The program's words, variables and output bypass mpirun, whose
 * handling of all three differs between hosts and versions.
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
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
#include "../support/processes.h"
#include "common/files.h"
#include "common/text.h"
#include "job.h"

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
};

struct rank {
    uint32_t number;
    int reports;
    pid_t program;
    int pipes[STREAM_COUNT][2];
    struct rank_request request;
};

static _Noreturn void become_program(const struct rank *rank)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signals_restore();
    /* mpirun would feed rank 0 from an input that never ends. */
    if (!rank->request.reads_input)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    for (size_t i = 0; i < PIPE_COUNT; i++) {
        dup2(rank->pipes[i][1], streams[i].fd);
        fcntl(streams[i].fd, F_SETFD, 0);
    }
    struct string_list variables = variables_of_process();
    process_become(&rank->request.words, &variables);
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

/* Orphans come to us too. Returns whether the program has ended. */
static bool reap(const struct rank *rank, int *status)
{
    pid_t pid;
    do
        pid = waitpid(-1, status, WNOHANG);
    while (pid > 0 && pid != rank->program);
    return pid != 0;
}

static void report_leftovers(const struct rank *rank)
{
    AUTO(buffer) list = {0};
    leftovers_list(&list);
    if (list.size)
        job_report(rank->reports, JOB_RANK_LEFTOVERS, rank->number, list.data, list.size);
}

static int watch_program(const struct rank *rank, int signals)
{
    struct pollfd fds[STREAM_COUNT + 1];
    for (size_t i = 0; i < STREAM_COUNT; i++)
        fds[i] = (struct pollfd){rank->pipes[i][0], POLLIN, 0};
    fds[STREAM_COUNT] = (struct pollfd){signals, POLLIN, 0};
    bool told_to_stop = false;
    int status = 0;
    for (bool ended = false; !ended;) {
        poll(fds, COUNT_OF(fds), -1);
        for (size_t i = 0; i < STREAM_COUNT; i++)
            if (fds[i].revents && forward(rank, i) <= 0)
                fds[i].fd = -1;
        /* Signals first: a SIGCHLD read after the look would leave nothing to wake the poll. */
        if (take_signals(rank, signals)) {
            told_to_stop = true;
            kill(rank->program, SIGTERM);
        }
        ended = reap(rank, &status);
    }
    told_to_stop |= take_signals(rank, signals);
    if (status == 0 && !told_to_stop)
        report_leftovers(rank);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        forward_rest(rank, i);
    struct rank_exit ending = {(uint8_t)exit_status_of(status),
                               (uint8_t)(WIFSIGNALED(status) ? WTERMSIG(status) : 0), told_to_stop};
    AUTO(buffer) report = {0};
    rank_exit_put(&report, &ending);
    job_report(rank->reports, JOB_RANK_EXIT, rank->number, report.data, report.size);
    return ending.status;
}

/* If `folder` lies in a deployed tree, makes it lead into the version of this moment. */
static void pin_folder(char **folder)
{
    AUTO_FREE char *real = realpath(*folder, NULL);
    if (real && fnmatch("*/store/*/version-*", real, 0) == 0) {
        free(*folder);
        *folder = TAKE(real);
    }
}

/* So that the programs, libraries and modules which a job loads late fit those that it has. */
static void pin_versions(struct string_list *words)
{
    static const char *const search_paths[] = {"PATH", "LD_LIBRARY_PATH", "PYTHONPATH"};
    for (size_t i = 0; i < COUNT_OF(search_paths); i++) {
        AUTO_FREE char *old = xstrdup_optional(getenv(search_paths[i]));
        AUTO(string_list) folders = {0};
        for (char *rest = old; rest;) {
            char *folder = xstrdup(strsep(&rest, ":"));
            if (*folder == '/')
                pin_folder(&folder);
            string_list_adopt(&folders, folder);
        }
        AUTO_FREE char *pinned = string_list_join(&folders, ":");
        if (old)
            setenv(search_paths[i], pinned, 1);
    }
    /* Not the program's own name, which may be a link that it is known by. */
    AUTO_FREE char *program = words->count ? words->items[0] : NULL;
    if (!program)
        return;
    const char *slash = strrchr(program, '/');
    AUTO_FREE char *folder = xstrndup(program, slash ? (size_t)(slash - program) : 0);
    pin_folder(&folder);
    words->items[0] = xformat("%s%s", folder, slash ? slash : program);
}

/* The file holds a list of the variables to set, and a rank_request. */
static void adopt_settings(struct rank *rank, const char *folder, const struct buffer *file)
{
    struct wire_reader reader = wire_read(file);
    struct string_list settings = {0};
    wire_get_list(&reader, &settings);
    rank->request = rank_request_get(&reader);
    const char *home = getenv("HOME");
    if (rank->request.starts_in_home && home && chdir(home) == 0)
        setenv("PWD", home, 1);
    for (size_t i = 0; i < settings.count; i++)
        putenv(settings.items[i]); /* a bare name removes the variable */
    if (rank->request.pins_versions)
        pin_versions(&rank->request.words);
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
    AUTO_FREE char *path = xformat("%s/rank", folder);
    AUTO(buffer) file = {0};
    if (file_read(path, 2 * PROTOCOL_MAX_START, &file, error) < 0)
        return -1;
    adopt_settings(rank, folder, &file);
    return 0;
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
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    job_report(rank.reports, JOB_RANK_STARTED, rank.number, "", 0);
    rank.program = fork();
    if (rank.program < 0) {
        perror(JOB_RANK_NAME ": cannot start a process");
        return 1;
    }
    if (rank.program == 0)
        become_program(&rank);
    AUTO(buffer) pid = {0};
    wire_put_u32(&pid, (uint32_t)rank.program);
    job_report(rank.reports, JOB_RANK_PROCESS, rank.number, pid.data, pid.size);
    for (size_t i = 0; i < PIPE_COUNT; i++)
        close(rank.pipes[i][1]);
    return watch_program(&rank, signalfd(-1, &watched, SFD_NONBLOCK));
}
