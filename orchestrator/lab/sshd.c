#include "sshd.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "layout.h"
#include "namespaces.h"
#include "network.h"
#include "transport/ssh.h"

enum {
    START_TIMEOUT_SECONDS = 60,
    LOG_LIMIT = 65536,
};

/* Often all that leads to the driver and Open MPI. A fixed list keeps secrets out. */
static const char *const inherited_names[] = {
    "PATH",
    "LD_LIBRARY_PATH",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_DEVICE_ORDER",
    "CUDA_MPS_PIPE_DIRECTORY",
    "NVIDIA_VISIBLE_DEVICES",
    "OPAL_PREFIX",
    "PMIX_PREFIX",
    "PRTE_PREFIX",
    "ASAN_OPTIONS",
    "UBSAN_OPTIONS",
};

/* CUDA numbers the GPUs that it may open; a cgroup can deny some whose files are there. */
static void list_usable_gpus(struct string_list *gpus)
{
    glob_t devices;
    if (glob("/dev/nvidia[0-9]*", 0, NULL, &devices) != 0)
        return;
    for (size_t i = 0; i < devices.gl_pathc; i++) {
        if (access(devices.gl_pathv[i], R_OK | W_OK) == 0)
            string_list_addf(gpus, "%zu", gpus->count);
    }
    globfree(&devices);
}

static void add_gpu(size_t index, struct string_list *variables)
{
    AUTO(string_list) gpus = {0};
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible)
        text_split(visible, ", ", &gpus);
    else
        list_usable_gpus(&gpus);

    if (gpus.count > 1)
        visible = gpus.items[index % gpus.count];
    if (visible)
        string_list_addf(variables, "CUDA_VISIBLE_DEVICES=%s", visible);
}

/* The variables that a login starts with, as NAME=VALUE. */
static void list_variables(const struct lab_layout *layout, size_t index,
                           struct string_list *variables)
{
    const struct host *host = &layout->cluster->hosts[index];
    AUTO_FREE char *home = lab_host_path(layout, host, LAB_HOME);
    string_list_addf(variables, "HOME=%s", home);

    /* NCCL takes ranks with different ids for separate machines, even on one GPU. */
    string_list_addf(variables, "NCCL_HOSTID=%s", host->name);
    /* The machine's RDMA devices show in every namespace, and are no part of the lab's network. */
    string_list_add(variables, "NCCL_IB_DISABLE=1");
    /* Each host believes that it has all the cores, and would spin on them. */
    string_list_add(variables, "OMPI_MCA_mpi_yield_when_idle=1");
    add_gpu(index, variables);

    for (size_t i = 0; i < COUNT_OF(inherited_names); i++) {
        const char *value = getenv(inherited_names[i]);
        if (value)
            string_list_addf(variables, "%s=%s", inherited_names[i], value);
    }
}

static const char *const fixed_options[] = {
    "AuthenticationMethods publickey",
    "PermitRootLogin prohibit-password",
    /* The lab's folder is private, whatever the modes of those above it. */
    "StrictModes no",
    "PermitUserRC no",
    "MaxStartups 1024",
    "Subsystem sftp internal-sftp",
    /* sshd writes this file once it listens, which makes its output the report. */
    "PidFile /proc/self/fd/1",
};

static void append_argument(struct buffer *option, const char *text, bool takes_tokens)
{
    buffer_append_char(option, ' ');
    ssh_config_quote(option, text, takes_tokens);
}

static void add_key_options(const struct lab_layout *layout, const struct host *host,
                            struct string_list *command)
{
    string_list_add(command, "-h");
    string_list_adopt(command, lab_host_path(layout, host, LAB_HOST_KEY));

    AUTO_FREE char *own_keys = lab_host_path(layout, host, LAB_HOME "/.ssh/authorized_keys");
    AUTO_FREE char *login_key = xformat("%s.pub", layout->login_key);
    struct buffer option = {0};
    buffer_append_text(&option, "-oAuthorizedKeysFile");
    append_argument(&option, own_keys, true);
    append_argument(&option, login_key, true);
    string_list_adopt(command, buffer_take(&option));
}

static void add_environment_option(const struct lab_layout *layout, size_t index,
                                   struct string_list *command)
{
    AUTO(string_list) variables = {0};
    struct buffer option = {0};
    list_variables(layout, index, &variables);
    buffer_append_text(&option, "-oSetEnv");
    for (size_t i = 0; i < variables.count; i++)
        append_argument(&option, variables.items[i], false);
    string_list_adopt(command, buffer_take(&option));
}

/* Options are arguments, not a file, since two commands at once may need different ones. */
static void build_command(const struct lab_layout *layout, size_t index,
                          struct string_list *command)
{
    const struct host *host = &layout->cluster->hosts[index];
    string_list_add(command, layout->sshd);
    text_split("-D -e -f /dev/null", " ", command);
    for (size_t i = 0; i < COUNT_OF(fixed_options); i++)
        string_list_addf(command, "-o%s", fixed_options[i]);
    string_list_addf(command, "-oListenAddress %s:%d",
                     layout->has_namespaces ? "0.0.0.0" : host->address, host->port);
    add_key_options(layout, host, command);
    add_environment_option(layout, index, command);
    /* The passwd entry is the real one there, so sshd starts commands in the real home. */
    if (!layout->has_namespaces)
        string_list_add(command, "-oForceCommand cd && exec /bin/sh -c \"$SSH_ORIGINAL_COMMAND\"");
}

static int redirect_log(const struct lab_layout *layout, const struct host *host,
                        struct error *error)
{
    AUTO_FREE char *path = lab_host_path(layout, host, LAB_SSHD_LOG);
    int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0 || dup2(log, STDERR_FILENO) < 0)
        return error_errno(error, "cannot write %s", path);
    return 0;
}

/* Returns only on failure. */
static void become_sshd(const struct lab_layout *layout, size_t index, pid_t parent,
                        struct error *error)
{
    const struct host *host = &layout->cluster->hosts[index];
    if (layout->has_namespaces &&
        (namespaces_enter_host(host->name, error) < 0 ||
         lab_network_make_interface(layout->cluster, index, parent, error) < 0 ||
         mounts_prepare_host(layout, host, error) < 0))
        return;
    if (redirect_log(layout, host, error) < 0)
        return;
    if (chdir("/") < 0) {
        error_format_errno(error, "cannot enter /");
        return;
    }

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);

    AUTO(string_list) command = {0};
    build_command(layout, index, &command);
    execve(layout->sshd, command.items, (char *[]){NULL});
    error_format_errno(error, "cannot run %s", layout->sshd);
}

pid_t sshd_spawn(const struct lab_layout *layout, size_t index, int *report, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe");
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        if (dup2(ends[1], STDOUT_FILENO) >= 0) {
            become_sshd(layout, index, parent, error);
            write_all(STDOUT_FILENO, error->text, strlen(error->text));
        }
        _exit(EXIT_FAILURE);
    }
    if (child < 0) {
        error_format_errno(error, "cannot start a process");
        close(ends[0]);
    } else {
        *report = ends[0];
    }
    close(ends[1]);
    return child;
}

/* An sshd that gives up says why in the first line of its log. */
static int explain_exit(const struct lab_layout *layout, const struct host *host,
                        struct error *error)
{
    AUTO(buffer) log = {0};
    AUTO_FREE char *path = lab_host_path(layout, host, LAB_SSHD_LOG);
    if (file_read(path, LOG_LIMIT, &log, error) == 0)
        error_format(error, "%s: sshd stopped: %.*s (see %s)", host->name,
                     (int)strcspn(buffer_text(&log), "\r\n"), buffer_text(&log), path);
    return -1;
}

int sshd_await(const struct lab_layout *layout, size_t index, int report, struct error *error)
{
    const struct host *host = &layout->cluster->hosts[index];
    char text[sizeof(error->text)] = "";
    struct pollfd waiting = {.fd = report, .events = POLLIN};
    bool has_reported = poll(&waiting, 1, START_TIMEOUT_SECONDS * 1000) > 0;
    ssize_t size = has_reported ? read(report, text, sizeof(text) - 1) : 0;
    close(report);

    if (!has_reported)
        return error_set(error, "%s: sshd did not listen within %d s", host->name,
                         START_TIMEOUT_SECONDS);
    if (size <= 0)
        return explain_exit(layout, host, error);
    /* A process id, or else one of our own errors. */
    return isdigit((unsigned char)text[0]) ? 0 : error_set(error, "%s: %s", host->name, text);
}
