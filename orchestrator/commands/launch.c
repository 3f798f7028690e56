#include "job/launch.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/console.h"
#include "capture.h"
#include "commands/pipeline.h"
#include "common/files.h"
#include "common/template.h"
#include "common/text.h"
#include "common/units.h"
#include "job/collect.h"
#include "job/user_command.h"
#include "model/json.h"
#include "store/json_file.h"
#include "store/launches.h"
#include "store/log_folder.h"

enum {
    MAX_NAME = 64
};

struct passing {
    struct capture *captures; /* for --json, else NULL */
    size_t host_count;
    bool is_dropped;
    struct environment exports;
};

static void passing_release(struct passing *passing)
{
    free(passing->captures);
    environment_release(&passing->exports);
}

static void pass_through(void *context, const struct node *node, int fd, const char *lines,
                         size_t size)
{
    const struct passing *passing = context;
    if (passing->is_dropped)
        return;
    if (passing->captures)
        capture_take(&passing->captures[node->index], passing->host_count, fd, lines, size);
    else
        console_write_output(fd, lines, size);
}

/* As in [env], a search path that is replaced keeps our folders at its end. */
static void add_exports(void *context, UNUSED const struct node *node,
                        struct environment *environment)
{
    const struct environment *exports = &((const struct passing *)context)->exports;
    size_t own_count = environment->count;
    for (const struct env_step *step = exports->steps; step < exports->steps + exports->count;
         step++) {
        environment_add(environment, step->action, step->name, step->value);
        for (size_t i = own_count; i-- > 0;)
            if (environment->steps[i].action == ENV_PUT_FIRST &&
                strcmp(environment->steps[i].name, step->name) == 0)
                environment_add(environment, ENV_KEEP_LISTED, step->name,
                                environment->steps[i].value);
    }
}

/* The first failure among the host's ranks, or null if one never ended. */
static json_t *exit_of(const struct job_outcome *outcome, const struct node *node)
{
    bool has_ended = false;
    for (size_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (rank->host != node->host->name)
            continue;
        if (!rank->end_order || rank->status)
            return rank->end_order ? json_integer(rank->status) : json_null();
        has_ended = true;
    }
    return has_ended ? json_integer(0) : json_null();
}

/* Two controllers may launch in the same second. */
static struct log_folder create_logs(struct operation *operation)
{
    uint16_t number = 0;
    UNUSED ssize_t got = getrandom(&number, sizeof(number), 0);
    AUTO_FREE char *name = xformat("%04x-launch", number);
    return log_folder_create(operation->state, name, operation->findings);
}

/* For `history`, and for `jobs` to give the cause that this command gave. */
static void remember(struct invocation *invocation, const struct job_record *record,
                     const char *state, const struct findings *causes)
{
    json_t *job = job_record_to_json(record);
    if (state)
        json_object_update_new(job, json_pack("{s:s, s:n}", "state", state, "ended"));
    if (causes)
        json_object_set_new(job, "findings", json_from_findings(causes));
    launch_store(invocation->operation.state, job, &invocation->findings);
    json_object_set_new(invocation->extra, "jobs", json_pack("[o]", job));
}

static void fetch_dumps(const struct job *job)
{
    AUTO(findings) ignored = {0};
    AUTO_FREE char *folder = xformat("%s/flight-recorder", job->logs);
    AUTO_FREE struct collected *hosts = xcalloc(job->node_count, sizeof(*hosts));
    for (size_t i = 0; i < job->node_count; i++) {
        struct node *node = job->nodes[i];
        hosts[i] =
            (struct collected){node, .path = xformat("%s/" JOBS_FOLDER "/%s/%s", node->prefix,
                                                     job->id, node->host->name)};
    }
    collect_from_hosts(job->nodes[0]->fleet, hosts, job->node_count, folder, JOB_DUMP_START,
                       &ignored);
    for (size_t i = 0; i < job->node_count; i++)
        free(hosts[i].path);
}

static void report_ending(struct invocation *invocation, const struct job *job,
                          const struct job_outcome *outcome)
{
    const struct job_record *record = &job->launch->record;
    const struct fleet *fleet = invocation->operation.fleet;
    AUTO(findings) causes = {0};
    job_diagnose(outcome, job->logs, &causes);
    findings_merge(&invocation->findings, &causes);
    if (!fleet_signal(fleet))
        job_record_blame(record, job->logs, &invocation->findings);
    job_record_blame(record, job->logs, &causes);
    /* Without every host's word, `jobs` may know better. */
    bool is_complete = true;
    for (size_t i = 0; i < job->node_count; i++)
        is_complete &= record->shares[i].is_gone;
    remember(invocation, record, !is_complete && fleet_signal(fleet) ? "stopped" : NULL,
             is_complete ? &causes : NULL);
    if (!job_succeeded(outcome))
        fetch_dumps(job);
}

static void report_detached(struct invocation *invocation, const struct job *job)
{
    const struct job_record *record = &job->launch->record;
    const char *name = *record->name ? record->name : record->id;
    console_phase_end("%zu rank%s", record->rank_count, plural(record->rank_count));
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s\n", record->id);
    console_note(VERBOSITY_NORMAL,
                 "detached: `logs %s --follow` shows its output, and `stop %s` ends it", name,
                 name);
    if (invocation->cluster->is_allocation)
        findings_add(
            &invocation->findings, SEVERITY_WARNING, FINDING_ALLOCATION_NOT_HELD, NULL,
            "keep the allocation until the job has ended, or `stop` it and launch from an "
            "sbatch script without --detach",
            "Slurm does not know of a detached job: when the allocation ends, it kills the "
            "job or gives its GPUs to others");
    remember(invocation, record, NULL, &(struct findings){0});
}

static void run_job(struct invocation *invocation, struct job *job, struct passing *passing)
{
    struct operation *operation = &invocation->operation;
    AUTO(log_folder) logs = create_logs(operation);
    if (!logs.path)
        return;
    AUTO_FREE char *command = shell_join(&job->words);
    AUTO_FREE char *description = user_command_describe(operation->holder, command);
    job->id = path_name(logs.path);
    job->description = description;
    job->logs = logs.path;
    launch_open_record(job, operation->holder, json_time_now());
    remember(invocation, &job->launch->record, "running", NULL);
    if (job->launch->detaches)
        console_phase_begin("start");

    struct job_handle *handle = job_start(invocation->cluster, job, &invocation->findings);
    enum job_ending ending = job_wait(handle);
    if (ending == JOB_TIMED_OUT ||
        (ending == JOB_CUT_SHORT && fleet_held_signal(operation->fleet) == SIGINT))
        job_snapshot(handle);
    AUTO(job_outcome) outcome = job_stop(handle);
    if (job->launch->was_detached)
        report_detached(invocation, job);
    else
        report_ending(invocation, job, &outcome);
    for (size_t i = 0; i < job->node_count && passing->captures; i++) {
        json_object_set_new(invocation_host_json(invocation, i), "exit",
                            exit_of(&outcome, job->nodes[i]));
        capture_finish(&passing->captures[i], invocation, i);
    }
    /* The folder is in use until the last of the logs is written. */
    invocation_leave_hosts(invocation);
    if (job->launch->was_detached)
        tree_remove(logs.path, &(struct error){0});
    job_record_release(&job->launch->record);
}

static void print_by_hand(struct invocation *invocation, const struct job *job)
{
    const struct node *first = job->nodes[0];
    AUTO_FREE char *line = job_by_hand(invocation->cluster, job);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s\n", line);
    json_object_set_new(invocation->extra, "mpirun", json_from_text(line));
    if (job->node_count > 1 && !keys_are_held_by(invocation->cluster, first->host))
        findings_add(&invocation->findings, SEVERITY_WARNING, FINDING_PEER_KEY_MISSING,
                     first->host->name, "set [ssh] peer_keys = all, and deploy",
                     "this line needs the peers' key, which is not there");
    if (job->node_count > 1 && strchr(first->prefix, ' '))
        findings_add(&invocation->findings, SEVERITY_WARNING, FINDING_PEER_KEY_MISSING,
                     first->host->name, "copy that file to a path without one, and change the line",
                     "Open MPI cannot hand ssh a configuration whose path has a space");
}

static int read_exports(const struct invocation *invocation, struct environment *exports,
                        struct error *error)
{
    const struct string_list *words = &invocation->options.exports;
    const char *password = invocation->cluster->password_env;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        size_t size = variable_name_length(word);
        AUTO_FREE char *name = xstrndup(word, size);
        if (!size || (word[size] && word[size] != '='))
            return error_set(error,
                             "-x takes NAME or NAME=VALUE, and \"%.*s\" is no variable's name",
                             (int)strcspn(word, "="), word);
        if (password && strcmp(name, password) == 0)
            return error_set(error, "-x %s would put the hosts' password on their disks", name);
        const char *value = word[size] ? word + size + 1 : getenv(name);
        if (!value)
            return error_set(error, "-x %s: it is not set here; export it, or write -x %s=VALUE",
                             name, name);
        environment_add(exports, ENV_SET_TEXT, name, value);
    }
    return 0;
}

/* It must not pass for an id or an option, and must need no quotes. */
static bool is_job_name(const char *name)
{
    bool is_plain = isalpha((unsigned char)*name) && strlen(name) <= MAX_NAME;
    for (; *name; name++)
        is_plain &= isalnum((unsigned char)*name) || strchr("._-", *name);
    return is_plain;
}

/* With --each-host these are not yet set, and a reference to one would be empty. */
static const char *find_use_of_local_rank(const struct cluster *cluster)
{
    for (const struct host *host = cluster->hosts; host < cluster->hosts + cluster->host_count;
         host++) {
        size_t count;
        AUTO_FREE struct variable *variables = cluster_variables(cluster, host, NULL, &count);
        for (size_t i = 0; i < count && host->selected; i++)
            if (template_refers_to(variables[i].value, "LOCAL_RANK") ||
                template_refers_to(variables[i].value, "OMPI_COMM_WORLD_LOCAL_RANK"))
                return variables[i].name;
    }
    return NULL;
}

static int check_options(struct invocation *invocation, struct error *error)
{
    static const enum option_id of_keepers[] = {OPTION_EACH_HOST, OPTION_DETACH, OPTION_NAME,
                                                OPTION_CWD,       OPTION_EXPORT, OPTION_LABEL};
    const struct cluster *cluster = invocation->cluster;
    const char *name = option(invocation, OPTION_NAME);
    bool prints = option(invocation, OPTION_PRINT);
    for (size_t i = 0; i < COUNT_OF(of_keepers) && prints; i++)
        if (option(invocation, of_keepers[i]))
            return error_set(error, "--print gives a line for plain mpirun, which has no --%s",
                             option_table[of_keepers[i]].name);
    if (prints && !job_can_start_by_hand(cluster))
        return error_set(error, "--print gives a line for plain ssh, which cannot start this "
                                "cluster's ranks; leave it out");
    if (prints && option(invocation, OPTION_TIMEOUT))
        findings_add(&invocation->findings, SEVERITY_NOTE, FINDING_OPTION_UNUSED, NULL, "",
                     "--timeout is not part of the line that --print gives");
    if (name && !is_job_name(name))
        return error_set(error,
                         "--name takes a letter, and then up to %d letters, digits, dots, "
                         "dashes and underscores",
                         MAX_NAME - 1);
    const char *by_rank =
        option(invocation, OPTION_EACH_HOST) ? find_use_of_local_rank(cluster) : NULL;
    if (by_rank)
        return error_set(error,
                         "%s in [env] refers to the local rank, which only the workers that your "
                         "program starts have; set it in them, or leave out --each-host",
                         by_rank);
    if (option(invocation, OPTION_DETACH) && cluster->is_lab)
        return error_set(error,
                         "--detach needs real hosts, since those of [lab] end with this command; "
                         "leave it out, and use `jobs`, `logs` and `stop` from a second terminal");
    if (option(invocation, OPTION_DETACH) && !cluster_has_logins(cluster))
        return error_set(error, "--detach does not work with transport = slurm, since Slurm ends a "
                                "step with its srun; leave it out, and put the launch in an sbatch "
                                "script, which also goes on when you log out");
    return 0;
}

int command_launch(struct invocation *invocation, struct error *error)
{
    struct operation *operation = &invocation->operation;
    struct launch launch = {.name = option(invocation, OPTION_NAME),
                            .folder = option(invocation, OPTION_CWD),
                            .each_host = option(invocation, OPTION_EACH_HOST),
                            .detaches = option(invocation, OPTION_DETACH),
                            .labels_lines = option(invocation, OPTION_LABEL)};
    AUTO(passing) passing = {.is_dropped = launch.detaches};
    struct job job = {.words = invocation->options.operands,
                      .launch = &launch,
                      .output = pass_through,
                      .variables = add_exports,
                      .context = &passing};
    if (check_options(invocation, error) < 0 ||
        read_exports(invocation, &passing.exports, error) < 0 ||
        option_seconds(invocation, OPTION_TIMEOUT, &job.timeout_seconds, error) < 0 ||
        pipeline_run(invocation, PIPELINE_LAUNCH, error) < 0)
        return -1;
    if (!invocation_all_usable(invocation, "the program"))
        return 0;

    AUTO_FREE struct node **nodes = xcalloc(fleet_size(operation->fleet), sizeof(*nodes));
    AUTO_FREE int *ones = xcalloc(fleet_size(operation->fleet), sizeof(*ones));
    job.nodes = nodes;
    job.slots = launch.each_host ? ones : NULL;
    FOR_EACH_NODE (node, operation->fleet) {
        nodes[job.node_count++] = node;
        ones[node->index] = 1;
    }
    if (option(invocation, OPTION_PRINT)) {
        print_by_hand(invocation, &job);
        return 0;
    }
    if (!launch.each_host)
        launch_check_binding(invocation->cluster, &invocation->findings);
    passing.host_count = job.node_count;
    if (option(invocation, OPTION_JSON))
        passing.captures = xcalloc(job.node_count, sizeof(*passing.captures));
    run_job(invocation, &job, &passing);
    return 0;
}
