#include "mpirun.h"

#include <stdlib.h>
#include <string.h>

#include "common/protocol.h"
#include "common/template.h"
#include "common/text.h"

struct setting {
    const char *name;
    const char *value;
};

/* The first host starts every daemon itself, and looks none of our made-up names up. */
static const struct setting launch_settings[] = {
    {"OMPI_MCA_plm_rsh_no_tree_spawn", "1"},
    {"PRTE_MCA_plm_ssh_no_tree_spawn", "1"},
    {"OMPI_MCA_if_base_do_not_resolve", "1"},
    {"PRTE_MCA_prte_do_not_resolve", "1"},
};

/* MPI carries only set-up and the host backend, so plain TCP: it is there on every host. */
static const struct setting transport_settings[] = {
    {"OMPI_MCA_pml", "ob1"},
    {"OMPI_MCA_btl", "self,vader,tcp"},
    {"OMPI_MCA_coll_hcoll_enable", "0"},
};

/* Each daemon gets its own host's settings from its agent, not the first host's from mpirun. */
static const struct setting agent_settings[] = {
    {"OMPI_MCA_plm_rsh_agent", JOB_RSH_NAME},
    {"PRTE_MCA_plm_ssh_agent", JOB_RSH_NAME},
    {"OMPI_MCA_plm_rsh_pass_environ_mca_params", "0"},
    {"PRTE_MCA_plm_ssh_pass_environ_mca_params", "0"},
    {"OMPI_MCA_opal_set_max_sys_limits", "openfiles:max"},
};

/* These say where ranks go, which `hosts` and `slots` already do. Each takes a value. */
static const char *const overruled_options[] = {
    "n", "np", "c", "N", "npernode", "H", "host", "hostfile", "machinefile", "default-hostfile"};

static bool is_overruled(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(overruled_options) && *word == '-'; i++)
        if (strcmp(word + strspn(word, "-"), overruled_options[i]) == 0)
            return true;
    return false;
}

void job_check_user_args(const struct operation *operation)
{
    const struct string_list *args = &operation->cluster->mpi_args;
    for (size_t i = 0; i < args->count; i++)
        if (is_overruled(args->items[i]))
            findings_add(operation->findings, SEVERITY_WARNING, "mpi-slots", NULL,
                         "take it out: `hosts` and `slots` place the ranks",
                         "%s in [mpi] args is ignored", args->items[i]);
}

static bool user_args_mention(const struct cluster *cluster, const char *text)
{
    for (size_t i = 0; i < cluster->mpi_args.count; i++)
        if (strstr(cluster->mpi_args.items[i], text))
            return true;
    return false;
}

int job_slots(const struct job *job, const struct node *node)
{
    int gpus_per_rank = job->run ? job->run->gpus_per_rank : 1;
    int fitting = node->facts.usable_gpus / gpus_per_rank;
    int slots = node->host->slots;
    if (!slots || (gpus_per_rank > 1 && fitting && slots > fitting))
        slots = fitting;
    return slots ? slots : 1;
}

int job_process_count(const struct job *job)
{
    int count = 0;
    for (size_t i = 0; i < job->node_count; i++)
        count += job_slots(job, job->nodes[i]);
    return count;
}

char *mpirun_host_name(const struct operation *operation, const struct job *job, size_t index)
{
    size_t number = (size_t)(job->nodes[index]->host - operation->cluster->hosts) + 1;
    return index ? xformat(MPI_HOST_NAME, number) : xstrdup("localhost");
}

static void add_options(const struct cluster *cluster, const struct job *job,
                        struct string_list *words)
{
    text_split("--allow-run-as-root -n", " ", words);
    string_list_addf(words, "%d", job_process_count(job));
    if (!user_args_mention(cluster, "bind-to"))
        text_split("--bind-to none", " ", words);
    for (size_t i = 0; i < cluster->mpi_args.count; i++) {
        const char *word = cluster->mpi_args.items[i];
        /* Guides write these with one dash, which Open MPI 5 refuses; both take two. */
        bool lacks_dash = strcmp(word, "-bind-to") == 0 || strcmp(word, "-map-by") == 0 ||
                          strcmp(word, "-rank-by") == 0;
        if (is_overruled(word))
            i++;
        else
            string_list_addf(words, "%s%s", lacks_dash ? "-" : "", word);
    }
}

static void add_mpirun(const struct cluster *cluster, const struct job *job,
                       struct string_list *words)
{
    string_list_add(words, job->nodes[0]->facts.mpirun);
    string_list_add(words, "--noprefix");
    add_options(cluster, job, words);
    text_split("/bin/sh -c", " ", words);
    string_list_add(words, "exec \"$" JOB_FOLDER_VARIABLE "/" JOB_RANK_NAME "\"");
}

char *job_command_line(const struct operation *operation, const struct job *job)
{
    struct string_list words = {0};
    add_mpirun(operation->cluster, job, &words);
    char *line = shell_join(&words);
    string_list_release(&words);
    return line;
}

static void add_program(const struct job *job, const struct node *node, struct string_list *words)
{
    for (size_t i = 0; i < job->words.count; i++) {
        if (i == 0 && job->under_prefix)
            string_list_addf(words, "%s/%s", node->prefix, job->words.items[i]);
        else
            string_list_add(words, job->words.items[i]);
    }
}

static void add_settings(struct environment *environment, enum env_action action,
                         const struct setting *settings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        environment_add(environment, action, settings[i].name, settings[i].value);
}

static bool sets_variable(const struct environment *environment, const char *name_start)
{
    for (size_t i = 0; i < environment->count; i++)
        if (text_starts_with(environment->steps[i].name, name_start))
            return true;
    return false;
}

static void add_networks(const struct cluster *cluster, const char *network,
                         struct environment *launcher, struct environment *ranks)
{
    if (!user_args_mention(cluster, "oob_tcp_if_") && !user_args_mention(cluster, "prte_if_")) {
        environment_add(launcher, ENV_SET_TEXT, "OMPI_MCA_oob_tcp_if_include", network);
        environment_add(launcher, ENV_SET_TEXT, "PRTE_MCA_prte_if_include", network);
    }
    if (!user_args_mention(cluster, "btl_tcp_if_") && !sets_variable(ranks, "OMPI_MCA_btl_tcp_if_"))
        environment_add(ranks, ENV_DEFAULT, "OMPI_MCA_btl_tcp_if_include", network);
}

/* mpirun hands its own OMPI_ variables to every rank, which would spread one host's to all. */
static void add_launcher_variables(const struct environment *ranks, struct environment *launcher)
{
    for (size_t i = 0; i < ranks->count; i++) {
        const struct env_step *step = &ranks->steps[i];
        if (!text_starts_with(step->name, "OMPI_") && !text_starts_with(step->name, "PMIX_"))
            environment_add(launcher, step->action, step->name, step->value);
    }
}

void mpirun_arguments(const struct operation *operation, const struct job *job,
                      const struct node *node, const char *daemon_command, struct buffer *arguments)
{
    const struct cluster *cluster = operation->cluster;
    struct environment ranks = {0};
    struct environment launcher = {0};
    environment_for(operation, node, job->without_run_variables ? NULL : job->run, &ranks);
    add_launcher_variables(&ranks, &launcher);
    add_settings(&launcher, ENV_SET_TEXT, launch_settings, COUNT_OF(launch_settings));
    add_settings(&launcher, ENV_SET_TEXT, agent_settings, COUNT_OF(agent_settings));
    add_settings(&launcher, ENV_DEFAULT, transport_settings, COUNT_OF(transport_settings));
    add_networks(cluster, state_get(operation->state, node->host->name, KNOWN_SUBNET), &launcher,
                 &ranks);

    struct string_list words = {0};
    struct buffer hostfile = {0};
    if (daemon_command) {
        text_split("/bin/sh -c", " ", &words);
        string_list_add(&words, daemon_command);
    } else {
        add_mpirun(cluster, job, &words);
    }
    for (size_t i = 0; i < job->node_count && !daemon_command; i++) {
        char *name = mpirun_host_name(operation, job, i);
        buffer_printf(&hostfile, "%s slots=%d\n", name, job_slots(job, job->nodes[i]));
        free(name);
    }

    wire_put_u8(arguments, daemon_command != NULL);
    environment_encode(&launcher, arguments);
    wire_put_list(arguments, &words);
    wire_put_text(arguments, buffer_text(&hostfile));
    environment_encode(&ranks, arguments);
    wire_put_u8(arguments, !user_args_mention(cluster, "-wd"));
    struct string_list program = {0};
    add_program(job, node, &program);
    wire_put_list(arguments, &program);
    string_list_release(&program);
    buffer_release(&hostfile);
    string_list_release(&words);
    environment_release(&launcher);
    environment_release(&ranks);
}

static void add_by_hand_settings(const struct operation *operation, const struct job *job,
                                 struct string_list *words)
{
    struct string_list subnets = {0};
    for (size_t i = 0; i < job->node_count; i++) {
        const char *subnet = state_get(operation->state, job->nodes[i]->host->name, KNOWN_SUBNET);
        if (!string_list_contains(&subnets, subnet))
            string_list_add(&subnets, subnet);
    }
    char *network = string_list_join(&subnets, ",");
    char *config = keys_peer_config_path(job->nodes[0]);
    char *ssh_args = xformat("-F %s", config);
    struct environment settings = {0};
    environment_add(&settings, ENV_SET_TEXT, "OMPI_MCA_plm_rsh_args", ssh_args);
    environment_add(&settings, ENV_SET_TEXT, "PRTE_MCA_plm_ssh_args", ssh_args);
    add_settings(&settings, ENV_SET_TEXT, launch_settings, COUNT_OF(launch_settings));
    add_settings(&settings, ENV_SET_TEXT, transport_settings, COUNT_OF(transport_settings));
    add_networks(operation->cluster, network, &settings, &settings);
    string_list_add(words, "env");
    for (size_t i = 0; i < settings.count; i++)
        string_list_addf(words, "%s=%s", settings.steps[i].name, settings.steps[i].value);
    environment_release(&settings);
    string_list_release(&subnets);
    free(ssh_args);
    free(config);
    free(network);
}

/* A run's variables apply last, so they are what it adds to the host's own. */
static void add_run_variables(const struct cluster *cluster, const struct job *job,
                              struct buffer *script)
{
    size_t own_count;
    size_t count;
    free(cluster_variables(cluster, job->nodes[0]->host, NULL, &own_count));
    struct variable *variables = cluster_variables(cluster, job->nodes[0]->host, job->run, &count);
    for (size_t i = own_count; i < count; i++) {
        buffer_printf(script, "export %s=", variables[i].name);
        template_to_shell(script, variables[i].value);
        buffer_append_text(script, " && ");
    }
    free(variables);
}

char *job_by_hand(const struct operation *operation, const struct job *job)
{
    const struct node *first = job->nodes[0];
    struct string_list words = {0};
    add_by_hand_settings(operation, job, &words);
    /* By its absolute path, mpirun makes the other hosts look in its own home for the daemon. */
    string_list_add(&words, first->facts.mpirun);
    struct buffer hosts = {0};
    for (size_t i = 0; i < job->node_count; i++) {
        char *name = mpirun_host_name(operation, job, i);
        buffer_printf(&hosts, "%s%s:%d", i ? "," : "", name, job_slots(job, job->nodes[i]));
        free(name);
    }
    string_list_add(&words, "--host");
    string_list_adopt(&words, buffer_take(&hosts));
    add_options(operation->cluster, job, &words);

    bool under_home = *first->prefix_setting == '~';
    struct buffer wrapper = {0};
    buffer_append_text(&wrapper, under_home ? ". \"$HOME\"" : ". ");
    shell_quote(&wrapper, first->prefix_setting + under_home);
    buffer_append_text(&wrapper, "/env.sh && ");
    add_run_variables(operation->cluster, job, &wrapper);
    buffer_append_text(&wrapper, "exec \"$@\"");
    text_split("/bin/sh -c", " ", &words);
    string_list_adopt(&words, buffer_take(&wrapper));
    string_list_add(&words, "rank");
    add_program(job, first, &words);
    char *line = shell_join(&words);
    string_list_release(&words);
    return line;
}
