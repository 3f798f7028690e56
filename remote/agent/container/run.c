/*
 * A container whose only program is a second agent. The controller talks to that one through this
 * task, and it leaves, taking the container along, when its input ends or falls silent.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/processes.h"
#include "common/text.h"
#include "engine.h"
#include "host_parts.h"

#define AGENT_INSIDE "/.nccl-agent"

static char *container_name(const struct task_call *call)
{
    return xformat("nccl-orchestrate-%s", strrchr(call->folders->files, '-') + 1);
}

void container_remove(struct task_call *call)
{
    struct error already_gone;
    AUTO_FREE char *name = container_name(call);
    AUTO(container_request) request = container_request_get(&call->arguments);
    free(engine_run(request.engine, "rm --force", name, &already_gone));
}

/* An agent that was not kept has no file left to mount. */
static char *agent_file(const struct task_call *call, const char *name, struct error *error)
{
    AUTO_FREE char *kept = xformat("%s/bin/%s", call->site->prefix, name);
    if (*name && access(kept, X_OK) == 0)
        return TAKE(kept);
    AUTO_FREE char *copy = xformat("%s/nccl-agent", call->folders->files);
    return copy_agent(copy, error) < 0 ? NULL : TAKE(copy);
}

static void add_own_limit(struct string_list *words, const char *name, int resource)
{
    struct rlimit limit = {0};
    getrlimit((unsigned)resource, &limit);
    long long most = limit.rlim_max == RLIM_INFINITY ? -1 : (long long)limit.rlim_max;
    string_list_addf(words, "--ulimit=%s=%lld:%lld", name, most, most);
}

/* Podman refuses this beside any other group. */
static void keep_groups(struct string_list *words, const struct string_list *options)
{
    for (size_t i = 0; i < options->count; i++)
        if (text_starts_with(options->items[i], "--group-add"))
            return;
    string_list_add(words, "--group-add=keep-groups");
}

/* Podman is our child, so it refuses any limit above ours. Without root, its root is our user. */
static void add_podman_options(struct string_list *words, const struct string_list *options)
{
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    add_own_limit(words, "memlock", RLIMIT_MEMLOCK);
    add_own_limit(words, "nofile", RLIMIT_NOFILE);
    /* As root, Podman lowers its own limit to pid_max, and may be unable to raise it again. */
    AUTO_FREE char *pid_max = first_line("/proc/sys/kernel/pid_max");
    uint64_t most;
    if (text_to_number(pid_max, UINT32_MAX, &most))
        setrlimit(RLIMIT_NPROC, &(struct rlimit){most, most});
    add_own_limit(words, "nproc", RLIMIT_NPROC);
    string_list_add(words, "--user=0:0");
    /* Its default of a few thousand counts threads, of which eight ranks can have more. */
    string_list_add(words, "--pids-limit=-1");
    /* Podman looks for these keys also where its input is no terminal. */
    string_list_add(words, "--detach-keys=");
    keep_groups(words, options);
}

/* What the container writes under the prefix must be the user's. */
static void add_login_ids(struct string_list *words)
{
    string_list_addf(words, "--user=%u:%u", getuid(), getgid());
    /* Some systems open the GPUs only to a group, and shared data often is. */
    int room = getgroups(0, NULL);
    AUTO_FREE gid_t *groups = xcalloc((size_t)room, sizeof(*groups));
    int count = getgroups(room, groups);
    for (int i = 0; i < count; i++)
        string_list_addf(words, "--group-add=%u", groups[i]);
}

static void add_docker_options(struct string_list *words, bool is_rootless)
{
    if (is_rootless) {
        add_own_limit(words, "memlock", RLIMIT_MEMLOCK);
        string_list_add(words, "--user=0:0");
    } else {
        string_list_add(words, "--ulimit=memlock=-1:-1");
        add_login_ids(words);
    }
    /* Without it Docker forbids the NUMA calls, which NCCL's host memory needs from 2.24 on. */
    string_list_add(words, "--cap-add=SYS_NICE");
}

static void add_gpus(struct string_list *words, bool is_docker, const struct gpu_share *share)
{
    AUTO_FREE char *list = string_list_join(&share->uuids, ",");
    if (share->is_all)
        string_list_add(words, is_docker ? "--gpus=all" : "--device=nvidia.com/gpu=all");
    else if (!*list) /* CUDA's images ask for all, which NVIDIA's runtime would grant. */
        string_list_add(words, "--env=NVIDIA_VISIBLE_DEVICES=void");
    else if (is_docker) /* The quotes keep the list one field. */
        string_list_addf(words, "--gpus=\"device=%s\"", list);
    for (size_t i = 0; i < share->uuids.count && !is_docker; i++)
        string_list_addf(words, "--device=nvidia.com/gpu=%s", share->uuids.items[i]);
    add_imex_channels(words);
}

static void add_host(struct string_list *words, const struct site *site)
{
    static const char *const passed_on[] = {"HOME", "USER", "SSH_CONNECTION",
                                            "CUDA_VISIBLE_DEVICES"};
    text_split("--network=host --ipc=host --uts=host --security-opt=label=disable", " ", words);
    if (access("/dev/infiniband", F_OK) == 0)
        text_split("--device=/dev/infiniband --cap-add=IPC_LOCK", " ", words);
    /* Docker would make a missing folder, as root. */
    if (access(site->prefix, F_OK) == 0)
        string_list_addf(words, "--volume=%s:%s", site->prefix, site->prefix);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (getenv(passed_on[i]))
            string_list_addf(words, "--env=%s", passed_on[i]);
}

int task_container(struct task_call *call, struct error *error)
{
    AUTO(container_request) request = container_request_get(&call->arguments);
    AUTO_FREE char *agent = agent_file(call, request.agent_name, error);
    bool is_docker = strcmp(request.engine, "docker") == 0;
    bool has_gpu = access("/dev/nvidiactl", F_OK) == 0;
    struct gpu_share share = {.is_all = true};
    if (!agent || (has_gpu && gpu_share_find(request.is_slurm_step, &share, error) < 0))
        return -1;
    /* Inside, Slurm's choice is all that there is, and has other numbers. */
    if (request.is_slurm_step && !share.is_all)
        unsetenv("CUDA_VISIBLE_DEVICES");
    AUTO_FREE char *name = container_name(call);
    struct string_list words = {0};
    string_list_add(&words, request.engine);
    /* A log would keep a copy of all that the agent sends. */
    text_split("--log-level=error run --rm --interactive --log-driver=none --no-healthcheck "
               "--stop-timeout=0",
               " ", &words);
    string_list_addf(&words, "--name=%s", name);
    string_list_addf(&words, "--volume=%s:" AGENT_INSIDE ":ro", agent);
    add_host(&words, call->site);
    if (is_docker)
        add_docker_options(&words, request.is_rootless_docker);
    else
        add_podman_options(&words, &request.options);
    if (has_gpu)
        add_gpus(&words, is_docker, &share);
    add_nccl_files(&words, call->site, &request,
                   !is_docker || request.is_rootless_docker || getuid() == 0);
    string_list_extend(&words, &request.options);
    string_list_add(&words, "--entrypoint=" AGENT_INSIDE);
    string_list_add(&words, request.image_id);
    string_list_add(&words, "serve-inside");
    string_list_add(&words, call->site->prefix);
    string_list_add(&words, call->site->host_name);
    struct string_list variables = variables_of_process();
    process_become(&words, &variables);
}
