#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "capture.h"
#include "commands/pipeline.h"
#include "common/files.h"
#include "common/text.h"
#include "job/job.h"
#include "job/user_command.h"
#include "model/json.h"
#include "store/log_folder.h"

struct passing {
    struct capture *captures; /* for --json, else NULL */
    size_t host_count;
};

static void pass_through(void *context, const struct node *node, int fd, const char *lines,
                         size_t size)
{
    const struct passing *passing = context;
    if (passing->captures)
        capture_take(&passing->captures[node->index], passing->host_count, fd, lines, size);
    else
        console_write(fd, STYLE_PLAIN, lines, size);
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

static void launch(struct invocation *invocation, struct job *job)
{
    struct operation *operation = &invocation->operation;
    AUTO(log_folder) logs = log_folder_create(operation->state, "launch", operation->findings);
    if (!logs.path)
        return;
    AUTO_FREE struct capture *captures =
        option(invocation, OPTION_JSON) ? xcalloc(job->node_count, sizeof(*captures)) : NULL;
    struct passing passing = {captures, job->node_count};
    AUTO_FREE char *command = shell_join(&job->words);
    AUTO_FREE char *description = user_command_describe(operation->holder, command);
    job->id = path_name(logs.path);
    job->description = description;
    job->logs = logs.path;
    job->output = pass_through;
    job->context = &passing;
    struct job_handle *handle = job_start(invocation->cluster, job, &invocation->findings);
    if (job_wait(handle) == JOB_TIMED_OUT)
        job_snapshot(handle);
    AUTO(job_outcome) outcome = job_stop(handle);
    job_diagnose(&outcome, logs.path, &invocation->findings);
    for (size_t i = 0; i < job->node_count && captures; i++) {
        json_object_set_new(invocation_host_json(invocation, i), "exit",
                            exit_of(&outcome, job->nodes[i]));
        capture_finish(&captures[i], invocation, i);
    }
    /* The folder is in use until the last of the logs is written. */
    invocation_leave_hosts(invocation);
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

int command_launch(struct invocation *invocation, struct error *error)
{
    struct operation *operation = &invocation->operation;
    struct job job = {.words = invocation->options.operands};
    if (option(invocation, OPTION_PRINT) && !job_can_start_by_hand(invocation->cluster))
        return error_set(error, "--print gives a line for plain ssh, which cannot start this "
                                "cluster's ranks; leave it out");
    if (option(invocation, OPTION_PRINT) && option(invocation, OPTION_TIMEOUT))
        findings_add(&invocation->findings, SEVERITY_NOTE, FINDING_OPTION_UNUSED, NULL, "",
                     "--timeout is not part of the line that --print gives");
    if (option_seconds(invocation, OPTION_TIMEOUT, &job.timeout_seconds, error) < 0 ||
        pipeline_run(invocation, PIPELINE_LAUNCH, error) < 0)
        return -1;
    if (!invocation_all_usable(invocation, "the program"))
        return 0;

    AUTO_FREE struct node **nodes = xcalloc(fleet_size(operation->fleet), sizeof(*nodes));
    job.nodes = nodes;
    FOR_EACH_NODE (node, operation->fleet)
        nodes[job.node_count++] = node;
    if (option(invocation, OPTION_PRINT))
        print_by_hand(invocation, &job);
    else
        launch(invocation, &job);
    return 0;
}
