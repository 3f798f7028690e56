/* Starting a command, mpirun or one of its daemons, and the folder and FIFO that a job works with.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/mca.h"
#include "../support/processes.h"
#include "../support/task.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/open_mpi.h"
#include "common/text.h"
#include "job.h"

static char *make_temporary_folder(const char *parent)
{
    if (!parent || *parent != '/')
        return NULL;
    AUTO_FREE char *path = xformat("%s/nccl-job-XXXXXX", parent);
    return mkdtemp(path) ? TAKE(path) : NULL;
}

int job_folders_make(struct job_folders *folders, struct error *error)
{
    const char *parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm", getenv("HOME")};
    for (size_t i = 0; i < COUNT_OF(parents) && !folders->files; i++)
        folders->files = make_temporary_folder(parents[i]);
    if (!folders->files)
        return error_errno(error, "cannot make a temporary folder in /tmp, /dev/shm or the home");
    AUTO_FREE char *fifo = xformat("%s/reports", folders->files);
    AUTO_FREE char *notice = xformat("%s/notice", folders->files);
    if (mkfifo(fifo, 0600) < 0 || mkfifo(notice, 0600) < 0) {
        error_format_errno(error, "cannot make %s", fifo);
        job_folders_remove(folders);
        free(folders->files);
        return -1;
    }
    folders->shared_memory = make_temporary_folder("/dev/shm");
    return 0;
}

void job_folders_remove(const struct job_folders *folders)
{
    struct error ignored;
    if (folders->files)
        tree_remove(folders->files, &ignored);
    if (folders->shared_memory)
        tree_remove(folders->shared_memory, &ignored);
}

/* The same number in the supervisor and in its worker. */
static int rank_file = -1;

void job_rank_file_make(const struct job_folders *folders)
{
    rank_file = memfd_create("nccl-rank", MFD_CLOEXEC);
    if (rank_file < 0 && folders->shared_memory) {
        AUTO_FREE char *path = xformat("%s/rank", folders->shared_memory);
        rank_file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    }
}

int job_reports_open(const char *folder, int flags)
{
    AUTO_FREE char *path = xformat("%s/reports", folder);
    return open(path, flags | O_CLOEXEC);
}

int job_notice_open(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/notice", folder);
    return open(path, O_RDWR | O_CLOEXEC);
}

int job_report(int fd, enum job_report type, uint32_t id, const void *data, size_t size)
{
    const char *next = data;
    do {
        size_t piece = size < PIPE_BUF - FRAME_HEADER_SIZE ? size : PIPE_BUF - FRAME_HEADER_SIZE;
        if (frame_write(fd, (uint8_t)type, id, next, piece) < 0)
            return -1;
        next += piece;
        size -= piece;
    } while (size);
    return 0;
}

static int write_job_file(const char *folder, const char *name, const char *data, size_t size,
                          struct error *error)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    int result =
        fd < 0 || write_all(fd, data, size) < 0 ? error_errno(error, "cannot write %s", path) : 0;
    if (fd >= 0)
        close(fd);
    return result;
}

/* Through /proc, which still leads to an agent whose file is deleted or was never kept. */
static int link_agent(const char *folder, const char *name, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, name);
    AUTO_FREE char *agent = xformat("/proc/%d/exe", (int)getppid());
    return link_replace(path, agent, error);
}

/*
 * With the plain login's variables, against which each rank expands its own: under mpirun they
 * would see what mpirun added, and only on its own host.
 */
static int write_rank_file(struct task_call *call, struct environment *environment,
                           struct error *error)
{
    AUTO(string_list) login = variables_of_process();
    if (call->folders->shared_memory) {
        /* Open MPI leaves these files behind when its ranks are killed. */
        environment_add(environment, ENV_DEFAULT, "OMPI_MCA_btl_vader_backing_directory",
                        call->folders->shared_memory);
        environment_add(environment, ENV_DEFAULT, "OMPI_MCA_btl_sm_backing_directory",
                        call->folders->shared_memory);
    }
    AUTO(buffer) file = {0};
    wire_put_list(&file, &login);
    environment_encode(environment, &file);
    buffer_append(&file, call->arguments.next, call->arguments.left);
    if (rank_file < 0)
        return error_set(error, "cannot keep the ranks' variables in memory: memfd_create is "
                                "refused, and /dev/shm is not writable");
    if (write_all(rank_file, file.data, file.size) < 0)
        return error_errno(error, "cannot keep the ranks' variables in memory");
    AUTO_FREE char *path = xformat("%s/rank", call->folders->files);
    AUTO_FREE char *held = xformat("/proc/%d/fd/%d", (int)getppid(), rank_file);
    return link_replace(path, held, error);
}

/*
 * Enough and no more: for each host, mpirun closes every descriptor below its soft limit, and the
 * hard one may be a million. The ranks raise theirs.
 */
static void limit_open_files(uint32_t rank_count)
{
    struct rlimit files;
    rlim_t enough = 1024 + 8 * (rlim_t)rank_count;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return;
    files.rlim_cur = enough < files.rlim_max ? enough : files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

int task_job(struct task_call *call, struct error *error)
{
    const char *folder = call->folders->files;
    AUTO(job_request) request = job_request_get(&call->arguments);
    mca_settle_interfaces(&request.launcher);
    mca_settle_interfaces(&request.ranks);
    AUTO(string_list) variables = login_variables(&request.launcher);
    const char *hostfile = request.hostfile;
    if (write_rank_file(call, &request.ranks, error) < 0 ||
        link_agent(folder, JOB_RSH_NAME, error) < 0 ||
        link_agent(folder, JOB_RANK_NAME, error) < 0 ||
        write_job_file(folder, "hostfile", hostfile, strlen(hostfile), error) < 0)
        return -1;

    struct string_list words = {0};
    for (size_t i = 0; i < request.words.count; i++) {
        string_list_add(&words, request.words.items[i]);
        if (i == 0 && *hostfile) {
            string_list_add(&words, "--hostfile");
            string_list_addf(&words, "%s/hostfile", folder);
        }
    }
    /* A PATH that the cluster file replaces is meant for the ranks, and must not hide Open MPI. */
    struct environment job = {0};
    struct string_list login_path = {0};
    const char *path = getenv("PATH");
    text_split(path ? path : "", ":", &login_path);
    for (size_t i = 0; i < login_path.count; i++)
        environment_add(&job, ENV_KEEP_LISTED, "PATH", login_path.items[i]);
    /* Daemons look for the rsh agent too, and Open MPI 4 hangs where they do not find it. */
    environment_add(&job, ENV_KEEP_LISTED, "PATH", folder);
    environment_add(&job, ENV_SET_TEXT, "TMPDIR", folder);
    environment_add(&job, ENV_SET_TEXT, JOB_FOLDER_VARIABLE, folder);
    environment_apply(&job, &variables);
    limit_open_files(request.rank_count);
    process_become(&words, &variables);
}

int task_exec(struct task_call *call, UNUSED struct error *error)
{
    AUTO(exec_request) request = exec_request_get(&call->arguments);
    AUTO(string_list) variables = login_variables(&request.environment);
    process_become(&request.words, &variables);
}

int rsh_main(int argc, char **argv)
{
    const char *folder = getenv(JOB_FOLDER_VARIABLE);
    int reports = folder && argc > 2 ? job_reports_open(folder, O_WRONLY) : -1;
    if (reports < 0) {
        fputs(JOB_RSH_NAME " works only under the mpirun that nccl-orchestrate starts\n", stderr);
        return 1;
    }
    /* Options meant for ssh, from plm_rsh_args, come before the host. */
    for (; argc > 3 && !text_starts_with(argv[1], MPI_HOST_NAME_START); argc--)
        argv++;
    /* As for ssh, the words after the host are one shell command. */
    AUTO_FREE char *command =
        string_list_join(&(struct string_list){argv + 2, (size_t)argc - 2}, " ");
    AUTO(buffer) request = {0};
    daemon_launch_put(&request, &(struct daemon_launch){argv[1], command});
    uint32_t id = (uint32_t)getpid();
    return job_report(reports, JOB_DAEMON_PART, id, request.data, request.size) < 0 ||
           job_report(reports, JOB_DAEMON_END, id, "", 0) < 0;
}
