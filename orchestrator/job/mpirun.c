#include "mpirun.h"

#include <ctype.h>
#include <string.h>

#include "common/open_mpi.h"
#include "common/tasks.h"
#include "common/text.h"
#include "plan/environment.h"

static int gpus_per_rank(const struct run *run)
{
    return run ? run->gpus_per_rank : 1;
}

static int run_slots(const struct run *run, const struct node *node)
{
    int each = gpus_per_rank(run);
    int fitting = node->facts->usable_gpus / each;
    int slots = node->host->slots;
    /* Without GPUs to count, a program's -g and -t share out the slots. */
    if (run && run->program && !node->facts->has_gpu)
        slots /= each;
    if (!slots || (each > 1 && fitting && slots > fitting))
        slots = fitting;
    return slots ? slots : 1;
}

int run_gpus(const struct run *run, const struct node *node)
{
    return run_slots(run, node) * gpus_per_rank(run);
}

int job_slots(const struct job *job, const struct node *node)
{
    return job->slots ? job->slots[node->index] : run_slots(job->run, node);
}

int job_process_count(const struct job *job)
{
    int count = 0;
    for (size_t i = 0; i < job->node_count; i++)
        count += job_slots(job, job->nodes[i]);
    return count;
}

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

/* nccl-bench needs no plug-in of hwloc's (X11, libxml2), few of MPI's, and no files of PMIx's. */
static const struct setting quick_start_settings[] = {
    {"HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_opencl,hwloc_pci,hwloc_xml_libxml"},
    {"PMIX_MCA_gds", "hash"},
    {"OMPI_MCA_coll", "^adapt,han,hcoll,inter,monitoring,sm,sync,ucc"},
    {"OMPI_MCA_osc", "^monitoring,pt2pt,rdma,ucx"},
    {"OMPI_MCA_op", "^avx"},
};

/*
 * Open MPI 5's daemons and ranks also take the IPv6 addresses of the chosen interface, which no
 * check has tried. PRRTE's releases differ in the setting's name.
 */
static const struct setting daemons_without_ipv6[] = {
    {"PRTE_MCA_oob_tcp_disable_ipv6_family", "1"},
    {"PRTE_MCA_prte_disable_ipv6_family", "1"},
};

/* Each daemon gets its own host's settings from its agent, not the first host's from mpirun. */
static const struct setting agent_settings[] = {
    {"OMPI_MCA_plm_rsh_agent", JOB_RSH_NAME},
    {"PRTE_MCA_plm_ssh_agent", JOB_RSH_NAME},
    {"OMPI_MCA_plm_rsh_pass_environ_mca_params", "0"},
    {"PRTE_MCA_plm_ssh_pass_environ_mca_params", "0"},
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

void job_check_user_args(const struct cluster *cluster, struct findings *findings)
{
    const struct string_list *args = &cluster->mpi_args;
    for (size_t i = 0; i < args->count; i++)
        if (is_overruled(args->items[i]))
            findings_add(findings, SEVERITY_WARNING, FINDING_MPI_SLOTS, NULL,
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

char *mpirun_host_name(const struct cluster *cluster, const struct job *job, size_t index)
{
    size_t number = (size_t)(job->nodes[index]->host - cluster->hosts) + 1;
    return index ? xformat(MPI_HOST_NAME, number) : xstrdup("localhost");
}

/* Then a "ppr:N" that fits `slots` would refuse its ranks, or put them on the wrong hosts. */
static bool has_own_slots(const struct job *job)
{
    for (size_t i = 0; i < job->node_count && job->slots; i++)
        if (job_slots(job, job->nodes[i]) != run_gpus(NULL, job->nodes[i]))
            return true;
    return false;
}

/* How many of the words from this one on are a mapping by "ppr:N". */
static size_t ppr_words(const struct string_list *args, size_t at)
{
    if (strstr(args->items[at], "-map-by=ppr:"))
        return 1;
    bool has_pattern = at + 1 < args->count && text_starts_with(args->items[at + 1], "ppr:");
    return has_pattern && text_ends_with(args->items[at], "-map-by") ? 2 : 0;
}

void mpirun_add_options(const struct cluster *cluster, const struct job *job,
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
        else if (ppr_words(&cluster->mpi_args, i) && has_own_slots(job))
            i += ppr_words(&cluster->mpi_args, i) - 1;
        else
            string_list_addf(words, "%s%s", lacks_dash ? "-" : "", word);
    }
}

static void add_mpirun(const struct cluster *cluster, const struct job *job,
                       struct string_list *words)
{
    string_list_add(words, job->nodes[0]->plan->mpi.mpirun);
    string_list_add(words, "--noprefix");
    mpirun_add_options(cluster, job, words);
    text_split("/bin/sh -c", " ", words);
    string_list_add(words, "exec \"$" JOB_FOLDER_VARIABLE "/" JOB_RANK_NAME "\"");
}

char *job_command_line(const struct cluster *cluster, const struct job *job)
{
    AUTO(string_list) words = {0};
    add_mpirun(cluster, job, &words);
    return shell_join(&words);
}

void mpirun_add_program(const struct job *job, const struct node *node, struct string_list *words)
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

void mpirun_add_common_settings(const struct host_plan *plan, bool is_users_program,
                                enum env_action for_transport, struct environment *environment)
{
    add_settings(environment, ENV_SET_TEXT, launch_settings, COUNT_OF(launch_settings));
    /* A user's program may move its data by MPI, and only the copy that we send lacks UCX. */
    if (!is_users_program || plan->mpi.origin == ORIGIN_CONTROLLER)
        add_settings(environment, for_transport, transport_settings, COUNT_OF(transport_settings));
}

static bool sets_variable(const struct environment *environment, const char *name_start)
{
    for (size_t i = 0; i < environment->count; i++)
        if (text_starts_with(environment->steps[i].name, name_start))
            return true;
    return false;
}

void mpirun_add_networks(const struct cluster *cluster, const char *network,
                         struct environment *launcher, struct environment *ranks)
{
    if (!user_args_mention(cluster, "oob_tcp_if_") && !user_args_mention(cluster, "prte_if_")) {
        environment_add(launcher, ENV_SET_TEXT, "OMPI_MCA_oob_tcp_if_include", network);
        environment_add(launcher, ENV_SET_TEXT, "PRTE_MCA_prte_if_include", network);
        add_settings(launcher, ENV_DEFAULT, daemons_without_ipv6, COUNT_OF(daemons_without_ipv6));
    }
    if (user_args_mention(cluster, "btl_tcp_if_") || sets_variable(ranks, "OMPI_MCA_btl_tcp_if_"))
        return;
    environment_add(ranks, ENV_DEFAULT, "OMPI_MCA_btl_tcp_if_include", network);
    if (!user_args_mention(cluster, "btl_tcp_disable_family"))
        environment_add(ranks, ENV_DEFAULT, "OMPI_MCA_btl_tcp_disable_family", "6");
}

char *mpirun_subnet(const struct host_plan *plan)
{
    char *subnet = xstrdup(plan->subnet);
    if (text_ends_with(subnet, "/32"))
        subnet[strlen(subnet) - 1] = '1';
    return subnet;
}

char *mpirun_network(const struct host_plan *plan)
{
    return isalpha((unsigned char)*plan->interface) ? xstrdup(plan->interface)
                                                    : mpirun_subnet(plan);
}

/* mpirun hands its own OMPI_ variables to every rank, which would spread one host's to all. */
static void add_launcher_variables(const struct environment *ranks, struct environment *launcher)
{
    for (size_t i = 0; i < ranks->count; i++) {
        const struct env_step *step = &ranks->steps[i];
        if (mpi_is_relocation_variable(step->name) ||
            (!text_starts_with(step->name, "OMPI_") && !text_starts_with(step->name, "PMIX_")))
            environment_add(launcher, step->action, step->name, step->value);
    }
}

/* Open MPI 5 points every daemon at the first host's home, and each host has its own. */
static char *localize_daemon(const struct cluster *cluster, const struct node *node,
                             const char *command)
{
    static const char daemon[] = "/bin/prted ";
    const char *found = strstr(command, "PRTE_PREFIX=") ? strstr(command, daemon) : NULL;
    AUTO_FREE char *home = plan_mpi_folder(cluster, node_planned(node));
    /* AWS keeps PRRTE in a prefix of its own. */
    if (!found || (home && !mpi_layout_has_prted(node->plan->mpi.layout)))
        return xstrdup(command);
    struct buffer local = {0};
    shell_quote(&local, home ? home : "/usr");
    buffer_append_text(&local, found);
    return buffer_take(&local);
}

static char *hostfile_of(const struct cluster *cluster, const struct job *job)
{
    struct buffer hostfile = {0};
    for (size_t i = 0; i < job->node_count; i++) {
        AUTO_FREE char *name = mpirun_host_name(cluster, job, i);
        buffer_printf(&hostfile, "%s slots=%d\n", name, job_slots(job, job->nodes[i]));
    }
    return buffer_take(&hostfile);
}

void mpirun_arguments(const struct cluster *cluster, const struct job *job, const struct node *node,
                      const char *daemon_command, struct buffer *arguments)
{
    AUTO(environment) ranks = {0};
    AUTO(environment) launcher = {0};
    plan_environment(cluster, node_planned(node), job->without_run_variables ? NULL : job->run,
                     &ranks);
    if (job->variables)
        job->variables(job->context, node, &ranks);
    add_launcher_variables(&ranks, &launcher);
    mpirun_add_common_settings(node->plan, job->id != NULL, ENV_DEFAULT, &launcher);
    if (job->record)
        add_settings(&launcher, ENV_DEFAULT, quick_start_settings, COUNT_OF(quick_start_settings));
    /* Spares every process a walk of the PCI bus. NCCL's plug-in for EFA needs that walk. */
    if (job->uses_no_devices)
        environment_add(&launcher, ENV_DEFAULT, "HWLOC_COMPONENTS", "-linuxio");
    add_settings(&launcher, ENV_SET_TEXT, agent_settings, COUNT_OF(agent_settings));
    AUTO_FREE char *network = mpirun_network(node->plan);
    mpirun_add_networks(cluster, network, &launcher, &ranks);

    AUTO(string_list) words = {0};
    AUTO_FREE char *hostfile = daemon_command ? NULL : hostfile_of(cluster, job);
    if (daemon_command) {
        text_split("/bin/sh -c", " ", &words);
        string_list_adopt(&words, localize_daemon(cluster, node, daemon_command));
    } else {
        add_mpirun(cluster, job, &words);
    }
    AUTO(string_list) program = {0};
    mpirun_add_program(job, node, &program);
    if (job->record)
        string_list_addf(&program, "--records-fd=%d", JOB_RECORDS_FD);

    job_identity_put(arguments, &(struct job_identity){job->id, job->description,
                                                       .detaches = daemon_command != NULL});
    job_request_put(arguments, &(struct job_request){launcher, words, hostfile, ranks,
                                                     (uint32_t)job_process_count(job)});
    rank_request_put(arguments,
                     &(struct rank_request){
                         program, .starts_in_home = !user_args_mention(cluster, "-wd"),
                         .keeps_nccl_log = job->keeps_nccl_log, .reads_input = job->input != NULL,
                         .pins_versions = job->id != NULL});
}
