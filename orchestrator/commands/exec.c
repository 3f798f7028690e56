#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "capture.h"
#include "common/clock.h"
#include "common/text.h"
#include "deploy/running.h"
#include "fleet/task.h"
#include "job/launch.h"
#include "job/user_command.h"
#include "plan/environment.h"
#include "report/fold.h"

enum {
    MAX_LINE = 16 << 10,
    MAX_LEFTOVERS = 4096,
};

struct execution {
    struct invocation *invocation;
    struct job_identity identity;
    const struct string_list *words;
    double timeout_seconds;
    bool streams;
    struct remote_command *commands;
    size_t running;
};

struct remote_command {
    struct execution *execution;
    struct node *node;
    struct task *task;
    double began;
    bool timed_out;
    struct capture capture; /* when streaming, the unfinished lines */
    struct buffer leftovers;
};

static void stream_lines(struct remote_command *command, int fd, const char *data, size_t size)
{
    struct buffer *partial = &command->capture.streams[fd == STDERR_FILENO];
    AUTO(buffer) lines = {0};
    while (size) {
        const char *newline = memchr(data, '\n', size);
        size_t piece = newline ? (size_t)(newline - data) : size;
        buffer_append(partial, data, piece);
        if (newline || partial->size >= MAX_LINE) {
            buffer_append_text(&lines, command->node->host->name);
            buffer_append_text(&lines, ": ");
            buffer_append(&lines, partial->data, partial->size);
            buffer_append_char(&lines, '\n');
            buffer_truncate(partial, 0);
        }
        data += piece + !!newline;
        size -= piece + !!newline;
    }
    if (lines.size)
        console_write(fd, STYLE_PLAIN, lines.data, lines.size);
}

static void take(struct remote_command *command, int fd, const char *data, size_t size)
{
    if (command->execution->streams)
        stream_lines(command, fd, data, size);
    else
        capture_take(&command->capture, fleet_size(command->node->fleet), fd, data, size);
}

static void on_output(void *context, const char *data, size_t size)
{
    take(context, STDOUT_FILENO, data, size);
}

static void on_diagnostics(void *context, const char *data, size_t size)
{
    take(context, STDERR_FILENO, data, size);
}

static void on_leftovers(void *context, const char *data, size_t size)
{
    struct remote_command *command = context;
    buffer_append_capped(&command->leftovers, data, size, MAX_LEFTOVERS);
}

/* Only nohup fails the command, since tools such as git and gpg leave helpers of their own. */
static void report_leftovers(struct remote_command *command)
{
    AUTO(leftovers) leftovers = leftovers_read(wire_read(&command->leftovers));
    if (leftovers.has_nohup)
        node_fail(command->node, FINDING_BACKGROUND_KILLED,
                  LEFTOVERS_FIX "; or start it with plain ssh, to let it go on",
                  "nothing outlives exec, even under nohup, so this was killed: %s",
                  leftovers.names);
    else
        findings_add(&command->execution->invocation->findings, SEVERITY_WARNING,
                     FINDING_BACKGROUND_KILLED, command->node->host->name, LEFTOVERS_FIX,
                     "what the command left running in the background was killed: %s",
                     leftovers.names);
}

static void on_ended(void *context, int status, UNUSED const char *cause)
{
    struct remote_command *command = context;
    struct execution *execution = command->execution;
    struct node *node = command->node;
    command->task = NULL;
    execution->running--;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && execution->streams; fd++)
        if (command->capture.streams[fd == STDERR_FILENO].size)
            stream_lines(command, fd, "\n", 1);
    if (command->timed_out)
        node_fail(node, FINDING_HANG, "", "the command was still running after %g s",
                  execution->timeout_seconds);
    else if (status > 0)
        node_fail(node, FINDING_COMMAND_FAILED, "", "the command exited with status %d", status);
    if (command->leftovers.size)
        report_leftovers(command);
    buffer_release(&command->leftovers);
    if (status != TASK_LOST && !command->timed_out)
        json_object_set_new(invocation_host_json(execution->invocation, node->index), "exit",
                            json_integer(status));
}

static void start(struct node *node, void *context)
{
    static const struct task_events events = {.output = on_output,
                                              .diagnostics = on_diagnostics,
                                              .reports = on_leftovers,
                                              .ended = on_ended};
    struct execution *execution = context;
    struct remote_command *command = &execution->commands[node->index];
    AUTO(environment) environment = {0};
    AUTO(buffer) arguments = {0};
    AUTO_FREE char *artifacts = xformat("%s/artifacts", node->prefix);
    environment_add(&environment, ENV_DEFAULT, ARTIFACTS_VARIABLE, artifacts);
    plan_environment(execution->invocation->cluster, node_planned(node), NULL, &environment);
    job_identity_put(&arguments, &execution->identity);
    exec_request_put(&arguments, &(struct exec_request){environment, *execution->words});
    *command = (struct remote_command){execution, node, .began = clock_seconds()};
    command->capture.marks_cut = !option(execution->invocation, OPTION_JSON);
    command->task = task_start(node, TASK_USER_EXEC, &arguments, &events, command);
    task_expect_silence(command->task, true);
    task_end_input(command->task);
    execution->running++;
}

static void on_owner_checked(struct node *node, void *context)
{
    struct execution *execution = context;
    execution->running--;
    if (node_is_usable(node))
        start(node, execution);
}

static void on_connected(struct node *node, void *context)
{
    struct execution *execution = context;
    execution->running++;
    owner_check_start(&execution->invocation->operation, node, on_owner_checked, execution);
}

static bool is_finished(void *context)
{
    struct execution *execution = context;
    const struct fleet *fleet = execution->invocation->operation.fleet;
    double now = clock_seconds();
    for (size_t i = 0; i < fleet_size(fleet) && execution->timeout_seconds > 0; i++) {
        struct remote_command *command = &execution->commands[i];
        if (command->task && !command->timed_out &&
            now - command->began > execution->timeout_seconds) {
            command->timed_out = true;
            task_stop(command->task);
        }
    }
    size_t left = execution->running + fleet_connecting_count(fleet);
    console_phase_update("%zu of %zu hosts", fleet_size(fleet) - left, fleet_size(fleet));
    return left == 0;
}

static void print_folded(const struct fleet *fleet, const struct remote_command *commands)
{
    AUTO_FREE struct host_output *outputs = xcalloc(fleet_size(fleet), sizeof(*outputs));
    FOR_EACH_NODE (node, fleet)
        outputs[node->index] =
            (struct host_output){node->host->name, commands[node->index].capture.streams};
    fold_print(outputs, fleet_size(fleet));
}

int command_exec(struct invocation *invocation, struct error *error)
{
    struct execution execution = {invocation, .streams = option(invocation, OPTION_STREAM)};
    if (execution.streams && option(invocation, OPTION_JSON))
        return error_set(error, "--stream prints lines and --json one object; choose one");
    if (option_seconds(invocation, OPTION_TIMEOUT, &execution.timeout_seconds, error) < 0 ||
        invocation_open_state(invocation, error) < 0 ||
        invocation_make_fleet(invocation, false, error) < 0)
        return -1;
    struct fleet *fleet = invocation->operation.fleet;
    size_t count = fleet_size(fleet);
    /* As with ssh and pdsh, the words are joined into one command for the shell. */
    AUTO_FREE char *command = string_list_join(&invocation->options.operands, " ");
    AUTO(string_list) words = {0};
    text_split("/bin/sh -c", " ", &words);
    string_list_add(&words, command);
    AUTO_FREE char *id = xformat(EXEC_ID_START "%d", (int)getpid());
    AUTO_FREE char *description = user_command_describe(invocation->operation.holder, command);
    AUTO_FREE struct remote_command *commands = xcalloc(count, sizeof(*commands));
    execution.identity = (struct job_identity){.id = id, .description = description};
    execution.words = &words;
    execution.commands = commands;
    for (size_t i = 0; i < count; i++)
        json_object_set_new(invocation_host_json(invocation, i), "exit", json_null());

    console_phase_begin("exec");
    fleet_connect(fleet, on_connected, &execution);
    fleet_wait(fleet, is_finished, &execution);
    prefix_claim(&invocation->operation, true);
    /* With the hosts gone, writing may block, and need not be queued as a second copy. */
    invocation_leave_hosts(invocation);
    if (!execution.streams && !option(invocation, OPTION_JSON))
        print_folded(fleet, commands);
    for (size_t i = 0; i < count; i++)
        capture_finish(&commands[i].capture, invocation, i);
    return 0;
}
