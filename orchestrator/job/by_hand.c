/* A job as one shell line, for people to run on the first host with plain ssh between the hosts. */
#include <stdlib.h>

#include "common/secrets.h"
#include "common/template.h"
#include "common/text.h"
#include "mpirun.h"

/* A shell command that every host reads as loading its own env.sh. */
static char *loading_command(const struct node *first)
{
    bool under_home = *first->prefix_setting == '~';
    struct buffer command = {0};
    buffer_append_text(&command, under_home ? ". \"$HOME\"" : ". ");
    shell_quote(&command, first->prefix_setting + under_home);
    buffer_append_text(&command, "/env.sh");
    return buffer_take(&command);
}

/* An Open MPI that we sent needs its variables before mpirun or a daemon can start. */
static bool is_relocated(const struct operation *operation, const struct node *first)
{
    char *home = mpi_home_on_host(operation, first);
    bool relocated = home && text_starts_with(home, first->prefix);
    free(home);
    return relocated;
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
    mpirun_add_common_settings(&settings, ENV_SET_TEXT);
    mpirun_add_networks(operation->cluster, network, network, &settings, &settings);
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
        if (variables[i].is_unset) {
            buffer_printf(script, "unset %s && ", variables[i].name);
            continue;
        }
        buffer_printf(script, "export %s=", variables[i].name);
        char *shown = secret_mask_value(variables[i].name, variables[i].value);
        template_to_shell(script, shown);
        free(shown);
        buffer_append_text(script, " && ");
    }
    free(variables);
}

bool job_can_start_by_hand(const struct cluster *cluster)
{
    return !cluster->container.image && cluster_has_logins(cluster);
}

char *job_by_hand(const struct operation *operation, const struct job *job)
{
    const struct node *first = job->nodes[0];
    struct string_list words = {0};
    add_by_hand_settings(operation, job, &words);
    char *loading = loading_command(first);
    bool relocated = is_relocated(operation, first);
    if (relocated) {
        string_list_addf(&words, "OMPI_MCA_orte_launch_agent=%s && orted", loading);
        string_list_addf(&words, "PRTE_MCA_prte_launch_agent=%s && prted", loading);
    }
    /* By its absolute path, mpirun makes the other hosts look in its own home for the daemon. */
    string_list_add(&words, first->facts.mpirun);
    if (relocated)
        string_list_add(&words, "--noprefix");
    struct buffer hosts = {0};
    for (size_t i = 0; i < job->node_count; i++) {
        char *name = mpirun_host_name(operation, job, i);
        buffer_printf(&hosts, "%s%s:%d", i ? "," : "", name, job_slots(job, job->nodes[i]));
        free(name);
    }
    string_list_add(&words, "--host");
    string_list_adopt(&words, buffer_take(&hosts));
    mpirun_add_options(operation->cluster, job, &words);

    struct buffer wrapper = {0};
    buffer_printf(&wrapper, "%s && ", loading);
    add_run_variables(operation->cluster, job, &wrapper);
    buffer_append_text(&wrapper, "exec \"$@\"");
    text_split("/bin/sh -c", " ", &words);
    string_list_adopt(&words, buffer_take(&wrapper));
    string_list_add(&words, "rank");
    mpirun_add_program(job, first, &words);
    char *command = shell_join(&words);
    char *line = relocated ? xformat("(%s && %s)", loading, command) : xstrdup(command);
    free(command);
    free(loading);
    string_list_release(&words);
    return line;
}
