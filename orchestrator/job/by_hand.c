/* A job as one shell line, for people to run on the first host with plain ssh between the hosts. */
#include <string.h>

#include "common/secrets.h"
#include "common/template.h"
#include "common/text.h"
#include "mpirun.h"
#include "plan/environment.h"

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
static bool is_relocated(const struct cluster *cluster, const struct node *first)
{
    AUTO_FREE char *home = plan_mpi_folder(cluster, node_planned(first));
    return home && text_starts_with(home, first->prefix);
}

/* One value must serve all hosts, and Open MPI refuses a name that a host lacks. */
static char *shared_network(const struct job *job)
{
    const struct host_plan *first = job->nodes[0]->plan;
    AUTO(string_list) subnets = {0};
    bool is_one_name = true;
    for (size_t i = 0; i < job->node_count; i++) {
        const struct host_plan *plan = job->nodes[i]->plan;
        AUTO_FREE char *subnet = mpirun_subnet(plan);
        if (!string_list_contains(&subnets, subnet))
            string_list_add(&subnets, subnet);
        is_one_name &= strcmp(plan->interface, first->interface) == 0;
    }
    return is_one_name ? mpirun_network(first) : string_list_join(&subnets, ",");
}

/* Then Open MPI would refuse our choice beside theirs. */
static bool hosts_exclude_interfaces(const struct job *job)
{
    for (size_t i = 0; i < job->node_count; i++)
        if (fact_text(job->nodes[i]->facts, "mca/excludes_interfaces"))
            return true;
    return false;
}

static void add_by_hand_settings(const struct cluster *cluster, const struct job *job,
                                 struct string_list *words)
{
    AUTO_FREE char *network = shared_network(job);
    const struct node *first = job->nodes[0];
    AUTO_FREE char *ssh_args =
        xformat("-F %s/hosts/%s/ssh_config", first->prefix, first->host->name);
    AUTO(environment) settings = {0};
    environment_add(&settings, ENV_SET_TEXT, "OMPI_MCA_plm_rsh_args", ssh_args);
    environment_add(&settings, ENV_SET_TEXT, "PRTE_MCA_plm_ssh_args", ssh_args);
    mpirun_add_common_settings(first->plan, !job->run, ENV_SET_TEXT, &settings);
    if (!hosts_exclude_interfaces(job))
        mpirun_add_networks(cluster, network, &settings, &settings);
    string_list_add(words, "env");
    for (size_t i = 0; i < settings.count; i++)
        string_list_addf(words, "%s=%s", settings.steps[i].name, settings.steps[i].value);
}

/* A run's variables apply last, so they are what it adds to the host's own. */
static void add_run_variables(const struct cluster *cluster, const struct job *job,
                              struct buffer *script)
{
    size_t own_count;
    size_t count;
    free(cluster_variables(cluster, job->nodes[0]->host, NULL, &own_count));
    AUTO_FREE struct variable *variables =
        cluster_variables(cluster, job->nodes[0]->host, job->run, &count);
    for (size_t i = own_count; i < count; i++) {
        if (variables[i].is_unset) {
            buffer_printf(script, "unset %s && ", variables[i].name);
            continue;
        }
        buffer_printf(script, "export %s=", variables[i].name);
        AUTO_FREE char *shown = secret_mask_value(variables[i].name, variables[i].value);
        template_to_shell(script, shown);
        buffer_append_text(script, " && ");
    }
}

bool job_can_start_by_hand(const struct cluster *cluster)
{
    return !cluster->container.image && cluster_has_logins(cluster);
}

char *job_by_hand(const struct cluster *cluster, const struct job *job)
{
    const struct node *first = job->nodes[0];
    AUTO(string_list) words = {0};
    add_by_hand_settings(cluster, job, &words);
    AUTO_FREE char *loading = loading_command(first);
    bool relocated = is_relocated(cluster, first);
    if (relocated) {
        string_list_addf(&words, "OMPI_MCA_orte_launch_agent=%s && orted", loading);
        string_list_addf(&words, "PRTE_MCA_prte_launch_agent=%s && prted", loading);
    }
    /* By its absolute path, mpirun makes the other hosts look in its own home for the daemon. */
    string_list_add(&words, first->plan->mpi.mpirun);
    if (relocated)
        string_list_add(&words, "--noprefix");
    struct buffer hosts = {0};
    for (size_t i = 0; i < job->node_count; i++) {
        AUTO_FREE char *name = mpirun_host_name(cluster, job, i);
        buffer_printf(&hosts, "%s%s:%d", i ? "," : "", name, job_slots(job, job->nodes[i]));
    }
    string_list_add(&words, "--host");
    string_list_adopt(&words, buffer_take(&hosts));
    mpirun_add_options(cluster, job, &words);

    struct buffer wrapper = {0};
    buffer_printf(&wrapper, "%s && ", loading);
    add_run_variables(cluster, job, &wrapper);
    buffer_append_text(&wrapper, "exec \"$@\"");
    text_split("/bin/sh -c", " ", &words);
    string_list_adopt(&words, buffer_take(&wrapper));
    string_list_add(&words, "rank");
    mpirun_add_program(job, first, &words);
    AUTO_FREE char *command = shell_join(&words);
    return relocated ? xformat("(%s && %s)", loading, command) : xstrdup(command);
}
