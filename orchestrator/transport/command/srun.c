#include "srun.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "command.h"
#include "common/text.h"

/* The whole node, beside any other step, with its own limits and with output not cut into lines. */
static const char step_options[] =
    "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none --mpi=none "
    "--propagate=NONE --chdir=/ --unbuffered --quiet --job-name=nccl-orchestrate";

/* These lead srun to the allocation. Slurm's other variables would shape our steps. */
static const char *const kept_variables[] = {
    "SLURM_CONF",   "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_WORKING_CLUSTER",
    "SLURM_JOB_ID", "SLURM_SACK_SOCKET", "SLURM_JWT"};

/* What the allocation holds on each node. scontrol is asked once; a failure leaves it empty. */
struct allocation {
    const struct transport *transport;
    hostlist_reader_f read_hosts;
    struct capture *capture;
    bool is_known;
    struct waitlist waiting;
    struct name_table resources;
};

static void drop_parentheses(char *text)
{
    char *end = text;
    bool is_inside = false;
    for (; *text; text++) {
        is_inside |= *text == '(';
        if (!is_inside)
            *end++ = *text;
        is_inside &= *text != ')';
    }
    *end = '\0';
}

/* "gpu:a:2(IDX:0,3),gpu:b:1(IDX:1),nic:1" gives "--gres=gpu:3,nic:1". NULL if there is no GPU. */
static char *resources_in(char *list, bool has_total)
{
    AUTO(buffer) others = {0};
    uint64_t gpus = 0;
    drop_parentheses(list);
    while (list) {
        const char *item = strsep(&list, ",");
        const char *last_colon = strrchr(item, ':');
        uint64_t count;
        if (!last_colon || !text_to_number(last_colon + 1, UINT32_MAX, &count))
            continue;
        if (text_starts_with(item, "gpu:"))
            gpus += count;
        else
            buffer_printf(&others, ",%s", item);
    }
    /* A job that asked for a total refuses --gres on a node that has more than the mean. */
    if (gpus && has_total)
        return xformat("--gpus=%" PRIu64 "%s%s", gpus, others.size ? " --gres=" : "",
                       others.size ? others.data + 1 : "");
    return gpus ? xformat("--gres=gpu:%" PRIu64 "%s", gpus, buffer_text(&others)) : NULL;
}

/* "Nodes=gpu[01-02] CPU_IDs=0-95 Mem=0 GRES=gpu:8(IDX:0-7)" */
static void read_line(struct name_table *by_node, char *line, bool has_total,
                      hostlist_reader_f read_hosts)
{
    char *list = strstr(line, " GRES=");
    if (!text_starts_with(line, "Nodes=") || !list)
        return;
    AUTO_FREE char *resources = resources_in(list + strlen(" GRES="), has_total);
    AUTO(string_list) nodes = {0};
    struct error ignored;
    line[strcspn(line, " ")] = '\0';
    read_hosts(line + strlen("Nodes="), &nodes, &ignored);
    for (size_t i = 0; i < nodes.count && resources; i++)
        if (!name_table_get(by_node, nodes.items[i]))
            name_table_put(by_node, nodes.items[i], xstrdup(resources));
}

void slurm_read_resources(struct name_table *resources, const char *text,
                          hostlist_reader_f read_hosts)
{
    AUTO(string_list) lines = {0};
    bool has_total = strstr(text, " TresPerJob=");
    text_split(text, "\n", &lines);
    for (size_t i = 0; i < lines.count; i++)
        read_line(resources, text_trim(lines.items[i]), has_total, read_hosts);
}

static void on_answer(void *context, bool succeeded, const char *text)
{
    struct allocation *allocation = context;
    allocation->capture = NULL;
    allocation->is_known = true;
    if (succeeded)
        slurm_read_resources(&allocation->resources, text, allocation->read_hosts);
    else if (allocation->transport->log)
        allocation->transport->log("scontrol failed, so a step may not get all of its node's GPUs",
                                   text);
    waitlist_wake(&allocation->waiting);
}

static bool await_allocation(void *state, struct stream *stream)
{
    struct allocation *allocation = state;
    const struct transport *transport = allocation->transport = stream->transport;
    const char *job = getenv("SLURM_JOB_ID");
    if (allocation->is_known || !job)
        return true;
    waiter_join(&stream->waiter, &allocation->waiting);
    if (allocation->capture)
        return false;
    AUTO(string_list) words = {0};
    text_split("scontrol --details show job", " ", &words);
    string_list_add(&words, job);
    struct capture_options options = {.arguments = &words,
                                      .input = "",
                                      .timeout_seconds = transport->timeout_seconds,
                                      .finished = on_answer,
                                      .context = allocation};
    allocation->capture = capture_start(transport->loop, transport->children, &options);
    return false;
}

/* PMIx's are there when the controller itself runs in a step, and would mislead mpirun. */
static bool is_withheld(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kept_variables); i++)
        if (strcmp(name, kept_variables[i]) == 0)
            return false;
    return text_starts_with(name, "SLURM_") || text_starts_with(name, "SRUN_") ||
           (text_starts_with(name, "PMIX_") && !text_starts_with(name, "PMIX_MCA_"));
}

static void add_arguments(void *state, const char *node, struct string_list *arguments,
                          struct string_list *variables)
{
    const struct allocation *allocation = state;
    text_split(step_options, " ", arguments);
    string_list_addf(arguments, "--nodelist=%s", node);
    /* Left to itself, a step repeats the job's request: one task's GPUs, or all nodes' on one. */
    const char *resources = name_table_get(&allocation->resources, node);
    if (resources)
        text_split(resources, " ", arguments);
    for (char **item = environ; *item; item++) {
        AUTO_FREE char *name = xstrndup(*item, strcspn(*item, "="));
        if (is_withheld(name))
            string_list_add(variables, name);
    }
}

bool srun_blames_slurm(const char *complaints)
{
    /* Recent versions print the time in place of the daemon's name. */
    return strstr(complaints, "slurmstepd") || strstr(complaints, "error: *** STEP ");
}

static void destroy_allocation(void *state)
{
    struct allocation *allocation = state;
    capture_cancel(allocation->capture);
    name_table_release(&allocation->resources, free);
    free(allocation);
}

static const struct launcher srun = {
    .is_ready = await_allocation,
    .add_arguments = add_arguments,
    .has_aborted = srun_blames_slurm,
    .destroy = destroy_allocation,
    /* Open MPI must not see Slurm, or it launches through it. */
    .preamble = "for name in $(env | sed -n 's/^\\(SLURMD\\{0,1\\}_[A-Z0-9_]*\\)=.*/\\1/p'); do "
                "unset \"$name\"; done; ",
    /* Killing srun would leave its step to time out, holding the host's lock meanwhile. */
    .leaving_seconds = 5,
    .not_started = "Slurm started no step there",
    .aborted = "Slurm ended the step",
    .host_fix = "check that the node is up and in this allocation (`sinfo -R`, `squeue --me`)",
    .controller_fix =
        "run this where Slurm's commands work, and with three open files allowed for each host",
};

struct transport *slurm_transport_create(const struct transport_options *options,
                                         hostlist_reader_f read_hosts)
{
    struct allocation *allocation = xcalloc(1, sizeof(*allocation));
    allocation->read_hosts = read_hosts;
    return command_transport_create(options, &srun, allocation);
}
