/* What a user's ranks start with, and what their hosts record of them. */
#include "launch_setup.h"

#include <string.h>

#include "common/open_mpi.h"
#include "common/secrets.h"
#include "common/tasks.h"
#include "common/template.h"
#include "common/text.h"
#include "model/json.h"

enum {
    MAX_RECORDED_COMMAND = 16 << 10
};

/* A value may refer to the variables before it. */
struct default_value {
    const char *name;
    const char *template;
};

static const struct default_value for_all[] = {
    {"RANK", "$OMPI_COMM_WORLD_RANK"},
    {"NODE_RANK", "$GROUP_RANK"},
    {"PYTHONUNBUFFERED", "1"},
};

/* The rest of what torchrun gives a worker. Rank 0 serves the store, as there is no torchrun to. */
static const struct default_value for_workers[] = {
    {"LOCAL_RANK", "$OMPI_COMM_WORLD_LOCAL_RANK"},
    {"LOCAL_WORLD_SIZE", "$OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"ROLE_NAME", "default"},
    {"ROLE_RANK", "$RANK"},
    {"ROLE_WORLD_SIZE", "$WORLD_SIZE"},
    {"TORCHELASTIC_RUN_ID", "$NCCL_ORCHESTRATE_JOB_ID"},
    {"TORCHELASTIC_RESTART_COUNT", "0"},
    {"TORCHELASTIC_MAX_RESTARTS", "0"},
    {"TORCHELASTIC_USE_AGENT_STORE", "False"},
    {"TORCHELASTIC_ERROR_FILE", "$" JOB_FOLDER_VARIABLE "/error.$RANK.json"},
    {"TORCH_NCCL_ASYNC_ERROR_HANDLING", "1"},
};

/* The defaults of torchrun's options. */
static const struct default_value for_torchrun[] = {
    {"PET_NNODES", "$GROUP_WORLD_SIZE"},         {"PET_NODE_RANK", "$NODE_RANK"},
    {"PET_MASTER_ADDR", "$MASTER_ADDR"},         {"PET_MASTER_PORT", "$MASTER_PORT"},
    {"PET_RDZV_ID", "$NCCL_ORCHESTRATE_JOB_ID"},
};

static void add_templates(struct environment *environment, const struct default_value *values,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        environment_add(environment, ENV_SET, values[i].name, values[i].template);
}

PRINTF_LIKE(3)
static void add_text(struct environment *environment, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *value = xvformat(format, args);
    va_end(args);
    environment_add(environment, ENV_SET_TEXT, name, value);
}

const char *launch_first_address(const struct job *job)
{
    return job->nodes[0]->plan->address ? job->nodes[0]->plan->address : "127.0.0.1";
}

static void add_for_each_host(struct rank_setup *setup, int slots)
{
    AUTO(buffer) devices = {0};
    for (int i = 0; i < slots; i++)
        buffer_printf(&devices, "%s%d", i ? "," : "", i);
    add_templates(&setup->defaults, for_torchrun, COUNT_OF(for_torchrun));
    add_text(&setup->defaults, "PET_NPROC_PER_NODE", "%d", slots);
    /* By this variable JAX would take one GPU, and DeepSpeed refuse all workers but the first. */
    environment_add(&setup->identity, ENV_UNSET, "OMPI_COMM_WORLD_LOCAL_RANK", "");
    add_text(&setup->defaults, "JAX_LOCAL_DEVICE_IDS", "%s", buffer_text(&devices));
}

/* JAX reads its rank from Open MPI's variables if these look as under 4; else it needs mpi4py. */
static void add_for_jax(const struct node *node, struct keeper_ports ports,
                        struct environment *defaults)
{
    AUTO_FREE char *coordinator = xformat("$MASTER_ADDR:%u", ports.coordinator);
    environment_add(defaults, ENV_SET, "JAX_COORDINATOR_ADDRESS", coordinator);
    if (!node->plan->mpi.version || mpi_is_version_4(node->plan->mpi.version))
        return;
    environment_add(defaults, ENV_SET, "OMPI_MCA_orte_hnp_uri", "0.0;tcp://$MASTER_ADDR:0");
    environment_add(defaults, ENV_UNSET, "OMPI_VERSION", "");
}

/* By the earlier names: every release reads them, and a user's later name outranks them. */
static void add_flight_recorder(const struct job *job, const struct node *node,
                                struct environment *defaults)
{
    /* On gloo it would take processor time at every collective, and never write a dump. */
    if (node->facts->has_gpu)
        add_text(defaults, "TORCH_NCCL_TRACE_BUFFER_SIZE", "2000");
    add_text(defaults, "TORCH_NCCL_DEBUG_INFO_TEMP_FILE",
             "%s/" JOBS_FOLDER "/%s/%s/" JOB_DUMP_START, node->prefix, job->id, node->host->name);
    environment_add(defaults, ENV_SET, "TORCH_NCCL_DEBUG_INFO_PIPE_FILE",
                    "$" JOB_FOLDER_VARIABLE "/dump");
}

static void add_defaults(const struct job *job, size_t place, struct keeper_ports ports,
                         struct rank_setup *setup)
{
    const struct node *node = job->nodes[place];
    struct environment *defaults = &setup->defaults;
    add_text(defaults, "WORLD_SIZE", "%d", job_process_count(job));
    add_text(defaults, "GROUP_RANK", "%zu", place);
    add_text(defaults, "GROUP_WORLD_SIZE", "%zu", job->node_count);
    add_text(defaults, "MASTER_ADDR", "%s", launch_first_address(job));
    add_text(defaults, "MASTER_PORT", "%u", ports.master);
    add_for_jax(node, ports, defaults);
    /* Else gloo takes the address of the host's name, which Debian makes 127.0.1.1. */
    if (node->plan->interface)
        add_text(defaults, "GLOO_SOCKET_IFNAME", "%s", node->plan->interface);
    add_text(defaults, ARTIFACTS_VARIABLE, "%s/artifacts", node->prefix);
    add_flight_recorder(job, node, defaults);
    add_templates(defaults, for_all, COUNT_OF(for_all));
    if (job->launch->each_host) {
        add_for_each_host(setup, run_gpus(NULL, node));
        return;
    }
    add_templates(defaults, for_workers, COUNT_OF(for_workers));
    if (job_slots(job, node) > 1)
        add_text(defaults, "OMP_NUM_THREADS", "1");
}

/* mpirun would set these, and the defaults would then replace them. */
static void yield_to_exports(const struct string_list *args, struct environment *defaults)
{
    for (size_t i = 0; i + 1 < args->count; i++) {
        const char *word = args->items[i + 1];
        size_t size = variable_name_length(word);
        if (strcmp(args->items[i], "-x") != 0 || word[size] != '=')
            continue;
        for (struct env_step *step = defaults->steps; step < defaults->steps + defaults->count;
             step++) {
            if (strlen(step->name) != size || strncmp(step->name, word, size) != 0)
                continue;
            free(step->value);
            step->value = xstrdup(word + size + 1);
            step->action = ENV_SET_TEXT;
        }
    }
}

/* What the user's --bind-to binds to, or NULL. */
static const char *users_binding(const struct cluster *cluster)
{
    const struct string_list *args = &cluster->mpi_args;
    for (size_t i = 0; i < args->count; i++) {
        const char *option = args->items[i] + strspn(args->items[i], "-");
        if (text_starts_with(option, "bind-to="))
            return option + strlen("bind-to=");
        if (strcmp(option, "bind-to") == 0)
            return args->items[i + 1];
    }
    return NULL;
}

void launch_check_binding(const struct cluster *cluster, struct findings *findings)
{
    static const char *const narrow[] = {"core", "hwthread", "l1cache", "l2cache"};
    const char *binding = users_binding(cluster);
    for (size_t i = 0; i < cluster->mpi_args.count; i++)
        if (strcasestr(cluster->mpi_args.items[i], "pe="))
            return;
    for (size_t i = 0; i < COUNT_OF(narrow) && binding; i++)
        if (text_starts_with(binding, narrow[i]))
            findings_add(findings, SEVERITY_WARNING, FINDING_CPU_BINDING, NULL,
                         "take it out, or bind to numa",
                         "--bind-to %s in [mpi] args gives each rank one core, which its data "
                         "loader and NCCL's threads must share",
                         binding);
}

void launch_put_setup(const struct cluster *cluster, const struct job *job, size_t place,
                      struct keeper_ports ports, struct buffer *arguments)
{
    const struct launch *launch = job->launch;
    const struct node *node = job->nodes[place];
    AUTO_FREE char *folder = launch->folder ? launch_path(cluster, node, launch->folder) : NULL;
    /* A binding is meant for one rank, and all of a host's workers would inherit it. */
    AUTO(rank_setup) setup = {.folder = folder,
                              .drops_binding = launch->each_host && users_binding(cluster)};
    add_text(&setup.identity, "NCCL_ORCHESTRATE_JOB_ID", "%s", job->id);
    environment_add(&setup.identity, launch->name ? ENV_SET_TEXT : ENV_UNSET,
                    "NCCL_ORCHESTRATE_JOB_NAME", launch->name ? launch->name : "");
    add_text(&setup.identity, "NCCL_ORCHESTRATE_HOST", "%s", node->host->name);
    add_defaults(job, place, ports, &setup);
    yield_to_exports(&cluster->mpi_args, &setup.defaults);
    rank_setup_put(arguments, &setup);
}

static bool starts_with_part(const char *path, const char *part)
{
    return strcmp(path, part) == 0 || text_starts_with_folder(path, part);
}

char *launch_path(const struct cluster *cluster, const struct node *node, const char *path)
{
    if (starts_with_part(path, "~"))
        return xformat("%s%s", node->home, path + 1);
    if (starts_with_part(path, "$" ARTIFACTS_VARIABLE))
        return xformat("%s/artifacts%s", node->prefix, path + strlen("$" ARTIFACTS_VARIABLE));
    for (size_t i = 0; i < cluster->artifact_count; i++)
        if (starts_with_part(path, cluster->artifacts[i].name))
            return xformat("%s/artifacts/%s", node->prefix, path);
    return *path == '/' ? xstrdup(path) : xformat("%s/%s", node->home, path);
}

static json_t *recorded_command(const struct string_list *words)
{
    AUTO(string_list) masked = secret_mask_words(words, secret_mask_value);
    json_t *command = json_array();
    size_t room = MAX_RECORDED_COMMAND;
    for (size_t i = 0; i < masked.count && room; i++) {
        size_t size = strnlen(masked.items[i], room - 1);
        json_array_append_new(command, json_from_bytes(masked.items[i], size));
        room -= size + 1;
    }
    if (!room)
        json_array_append_new(command, json_string("..."));
    return command;
}

void launch_open_record(const struct job *job, const char *holder, json_t *started)
{
    struct launch *launch = job->launch;
    AUTO(string_list) hosts = {0};
    for (size_t i = 0; i < job->node_count; i++)
        string_list_add(&hosts, job->nodes[i]->host->name);
    AUTO_FREE char *logs = xformat("%s/" JOBS_FOLDER "/%s", job->nodes[0]->prefix_setting, job->id);
    json_auto_t *heading = json_pack(
        "{s:i, s:s, s:s, s:o, s:o, s:o, s:i, s:o, s:o, s:b, s:b, s:f}", "format", JSON_FORMAT, "id",
        job->id, "name", launch->name ? launch->name : "", "started", started, "by",
        json_from_text(holder), "hosts", json_from_list(&hosts), "ranks", job_process_count(job),
        "command", recorded_command(&job->words), "logs", json_from_text(logs), "detached",
        launch->detaches, "labels", launch->labels_lines, "timeout", job->timeout_seconds);
    job_record_open(&launch->record, heading);
}

void label_lines(struct buffer *out, const char *host, uint32_t rank, struct span lines,
                 bool *is_mid_line)
{
    while (lines.size) {
        size_t size = output_first_line(lines.data, lines.size);
        if (!*is_mid_line)
            buffer_printf(out, "[%s:%u] ", host, rank);
        buffer_append(out, lines.data, size);
        *is_mid_line = lines.data[size - 1] != '\n' && lines.data[size - 1] != '\r';
        lines = (struct span){lines.data + size, lines.size - size};
    }
}
