#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "container/engine.h"
#include "job/job.h"
#include "job/running.h"
#include "support/processes.h"
#include "support/task.h"
#include "tree/prune.h"

static task_f *const tasks[TASK_KIND_COUNT] = {
    [TASK_OWNER] = task_owner,
    [TASK_CLAIM] = task_claim,
    [TASK_LOCK] = task_lock,
    [TASK_FACTS] = task_facts,
    [TASK_PROBE] = task_probe,
    [TASK_BURN] = task_burn,
    [TASK_READ_ACS] = task_read_acs,
    [TASK_ASK_VERBS] = task_ask_verbs,
    [TASK_SEND_RDMA] = task_send_rdma,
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
    [TASK_FIND_RANKS] = task_find_ranks,
    [TASK_WATCH_RANKS] = task_watch_ranks,
    [TASK_ASK_RANKS] = task_ask_ranks,
    [TASK_READ_LAST_SAMPLES] = task_read_last_samples,
    [TASK_LIST_JOBS] = task_list_jobs,
    [TASK_START_KEEPER] = task_link_keeper, /* the agent has made it by then */
    [TASK_LINK_KEEPER] = task_link_keeper,
    [TASK_SURVEY_JOBS] = task_survey_jobs,
    [TASK_READ_LOGS] = task_read_logs,
    [TASK_STOP_JOB] = task_stop_job,
    [TASK_COLLECT] = task_collect,
};

/* These start no process, and a deploy has so many that a supervisor for each would show. */
static const bool runs_alone[TASK_KIND_COUNT] = {
    [TASK_OWNER] = true,           [TASK_CLAIM] = true,           [TASK_LOCK] = true,
    [TASK_FIND_LIBRARIES] = true,  [TASK_LISTEN] = true,          [TASK_CONNECT] = true,
    [TASK_AUTHORIZE] = true,       [TASK_PROFILE] = true,         [TASK_PLACE_FILES] = true,
    [TASK_PRUNE_OWN_TREES] = true, [TASK_PRUNE_ARTIFACTS] = true,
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

/* The child's descriptors, by the number that each gets there. */
enum {
    LIFELINE_FD = REPORT_FD + 1,
    END_COUNT,
};

enum {
    GRACE_SECONDS = 2,
    CONTAINER_GRACE_SECONDS = 6,
    SHORT_COMMAND_MS = 2000,
};

struct watch {
    pid_t worker;
    int signals;
    int status; /* -1 until the worker ends */
    bool has_children;
};

static void reap(struct watch *watch)
{
    struct signalfd_siginfo info;
    while (read(watch->signals, &info, sizeof(info)) > 0)
        continue;
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        if (pid == watch->worker)
            watch->status = exit_status_of(status);
    watch->has_children = pid == 0;
}

/*
 * Open MPI's daemon detaches, so for it success means waiting on for its descendants. Returns false
 * once `timeout_ms`, unless -1, has passed.
 */
static bool wait_for_end(struct watch *watch, bool follows_detached, int timeout_ms)
{
    struct pollfd fds[] = {{watch->signals, POLLIN, 0}, {LIFELINE_FD, POLLIN, 0}};
    double deadline = clock_seconds() + timeout_ms / 1e3;
    do {
        if (timeout_ms >= 0 && clock_seconds() >= deadline)
            return false;
        poll(fds, COUNT_OF(fds), timeout_ms);
        reap(watch);
    } while (!fds[1].revents && watch->has_children &&
             (watch->status < 0 || (follows_detached && watch->status == 0)));
    return true;
}

static void wait_for_children(struct watch *watch, double seconds)
{
    double deadline = clock_seconds() + seconds;
    while (watch->has_children && clock_seconds() < deadline) {
        poll(&(struct pollfd){watch->signals, POLLIN, 0}, 1, 100);
        reap(watch);
    }
}

static void end_descendants(struct watch *watch)
{
    if (!watch->has_children)
        return;
    /* The group's id is safe to use only while its leader has not been reaped. */
    if (watch->status < 0)
        kill(-watch->worker, SIGTERM);
    children_signal(SIGTERM, watch->status < 0 ? watch->worker : 0);
    wait_for_children(watch, GRACE_SECONDS);
    descendants_kill();
}

/* A container of Docker's is no descendant, and a signal to either engine would leave it behind. */
static void end_container(struct watch *watch, struct task_call *call)
{
    double deadline = clock_seconds() + CONTAINER_GRACE_SECONDS;
    /* Not until all children are gone: Podman without root leaves one. */
    while (watch->status < 0 && clock_seconds() < deadline)
        wait_for_children(watch, 0.01);
    if (watch->status != 0)
        container_remove(call);
    reap(watch);
}

static void report_leftovers(struct watch *watch)
{
    AUTO(buffer) list = {0};
    leftovers_list(&list);
    write_all(REPORT_FD, list.data, list.size);
    reap(watch);
}

static void record_job(const struct site *site, struct job_identity job,
                       struct running_record *record)
{
    struct error error;
    if (*job.id && running_record_make(site, job.id, job.description, record, &error) < 0)
        job_report(REPORT_FD, JOB_UNRECORDED, 0, error.text, strlen(error.text));
}

/* Recorded only if it lasts, so that `ls` and `du` do not find their own record. */
static void watch_command(struct watch *watch, const struct site *site, struct job_identity command,
                          struct running_record *record)
{
    if (!wait_for_end(watch, false, SHORT_COMMAND_MS)) {
        struct error ignored;
        running_record_make(site, command.id, command.description, record, &ignored);
        running_record_keep_fresh(record);
        wait_for_end(watch, false, -1);
    }
    if (watch->status >= 0)
        report_leftovers(watch);
}

static _Noreturn void supervise(enum task_kind kind, struct task_call *call,
                                struct job_folders *folders)
{
    sigset_t all;
    sigset_t child_ended;
    sigfillset(&all);
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    /* Blocked, so that a command's `kill 0` or `pkill` cannot leave its descendants unwatched. */
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct running_record record = {0};
    struct job_identity identity = {0};
    if (kind == TASK_JOB || kind == TASK_USER_EXEC)
        identity = job_identity_get(&call->arguments);
    if (kind == TASK_JOB) {
        record_job(call->site, identity, &record);
        job_rank_file_make(folders);
    }

    struct watch watch = {.status = -1, .worker = fork()};
    if (watch.worker == 0) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(LIFELINE_FD);
        signals_restore();
        task_run(kind, call);
    }
    if (watch.worker > 0) {
        setpgid(watch.worker, watch.worker);
        close(STDIN_FILENO);
        running_record_keep_fresh(&record);
        watch.signals = signalfd(-1, &child_ended, SFD_NONBLOCK);
        if (kind == TASK_USER_EXEC)
            watch_command(&watch, call->site, identity, &record);
        else
            wait_for_end(&watch, identity.detaches, -1);
        if (kind == TASK_CONTAINER)
            end_container(&watch, call);
        end_descendants(&watch);
    }
    job_folders_remove(folders);
    if (record.path) {
        /* Signs of life would garble the job's reports. */
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), REPORT_FD);
        trees_share_user_files(call->site);
    }
    running_record_remove(&record);
    _exit(watch.status < 0 ? 128 + SIGKILL : watch.status);
}

/* As a supervisor would: SIGTERM, and then the end even for a task that ignores it. */
static void on_lifeline_closed(UNUSED int number)
{
    alarm(GRACE_SECONDS);
    raise(SIGTERM);
}

static _Noreturn void run_alone(enum task_kind kind, struct task_call *call)
{
    signals_restore();
    signal(SIGIO, on_lifeline_closed);
    fcntl(LIFELINE_FD, F_SETOWN, getpid());
    fcntl(LIFELINE_FD, F_SETFL, O_ASYNC);
    if (poll(&(struct pollfd){LIFELINE_FD, POLLIN, 0}, 1, 0) > 0)
        raise(SIGIO);
    task_run(kind, call);
}

static int open_ends(int *ours, int *theirs, const struct job_folders *folders)
{
    for (int i = 0; i < END_COUNT; i++) {
        int pair[2];
        if (i == REPORT_FD && folders->files) {
            /* A FIFO, since mpirun and its daemons pass no descriptors on to their children. */
            ours[i] = job_reports_open(folders->files, O_RDONLY | O_NONBLOCK);
            theirs[i] = ours[i] < 0 ? -1 : job_reports_open(folders->files, O_WRONLY);
        } else if ((i == LIFELINE_FD ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)
                                     : pipe2(pair, O_CLOEXEC)) == 0) {
            ours[i] = pair[i == STDIN_FILENO];
            theirs[i] = pair[i != STDIN_FILENO];
        }
        if (theirs[i] < 0 || fcntl(ours[i], F_SETFL, O_NONBLOCK) < 0)
            return -1;
    }
    return 0;
}

static void close_ends(const int *ends)
{
    for (int i = 0; i < END_COUNT; i++)
        if (ends[i] >= 0)
            close(ends[i]);
}

int supervisor_start(const struct site *site, struct wire_reader request,
                     struct supervisor *supervisor, struct error *error)
{
    int ours[END_COUNT] = {-1, -1, -1, -1, -1};
    int theirs[END_COUNT] = {-1, -1, -1, -1, -1};
    struct job_folders folders = {0};
    struct task_header header = task_header_get(&request);
    if ((header.kind == TASK_JOB || header.kind == TASK_CONTAINER) &&
        job_folders_make(&folders, error) < 0)
        return -1;

    pid_t pid = open_ends(ours, theirs, &folders) < 0 ? -1 : fork();
    if (pid == 0) {
        descriptors_keep(theirs, END_COUNT);
        struct task_call call = {site, &folders, header.dry_run, .arguments = request};
        if (header.kind < TASK_KIND_COUNT && runs_alone[header.kind])
            run_alone(header.kind, &call);
        supervise(header.kind, &call, &folders);
    }
    if (pid < 0) {
        error_format_errno(error, "cannot start a process");
        close_ends(ours);
        job_folders_remove(&folders);
    }
    close_ends(theirs);
    int notice = pid > 0 && header.kind == TASK_JOB ? job_notice_open(folders.files) : -1;
    free(folders.files);
    free(folders.shared_memory);
    *supervisor = (struct supervisor){pid,
                                      ours[LIFELINE_FD],
                                      ours[STDIN_FILENO],
                                      {ours[STDOUT_FILENO], ours[STDERR_FILENO], ours[REPORT_FD]},
                                      notice};
    return pid < 0 ? -1 : 0;
}
