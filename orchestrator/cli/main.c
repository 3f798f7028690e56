#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/console.h"
#include "cli/cli.h"
#include "commands/commands.h"
#include "commands/exports.h"
#include "common/files.h"
#include "common/text.h"
#include "model/json.h"

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};

/* Made beforehand, since a handler can do little more than write. */
static char object[512];
static size_t object_size;
static pid_t owner; /* a forked child inherits the handler */

static void on_signal(int number)
{
    UNUSED ssize_t written = write(STDOUT_FILENO, object, getpid() == owner ? object_size : 0);
    _exit(128 + number);
}

static void replace_handlers(void (*expected)(int), void (*handler)(int))
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction present;
        if (sigaction(numbers[i], NULL, &present) == 0 && present.sa_handler == expected)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

static void early_signals_catch(const char *command_name)
{
    object_size = (size_t)snprintf(
        object, sizeof(object),
        "{\"format\": %d, \"command\": \"%s\", \"ok\": false, \"verdict\": \"unknown\", "
        "\"findings\": [{\"id\": "
        "\"interrupted\", "
        "\"severity\": \"error\", \"hosts\": [], \"message\": \"ended by a signal before any host "
        "was touched\", \"fix\": \"\"}]}\n",
        JSON_FORMAT, command_name);
    owner = getpid();
    replace_handlers(SIG_DFL, on_signal);
}

static void early_signals_release(void)
{
    replace_handlers(on_signal, SIG_DFL);
}

static void prepare_process(void)
{
    /* A closed standard descriptor would be taken by the first socket, and then written to. */
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF)
            open("/dev/null", O_RDWR);
    signal(SIGPIPE, SIG_IGN);
    open_files_raise_limit();
}

static void describe_program(struct invocation *invocation)
{
    json_object_set_new(invocation->extra, "version", json_string(PROJECT_VERSION));
    if (!option(invocation, OPTION_HELP)) {
        console_print(STDOUT_FILENO, STYLE_PLAIN, "nccl-orchestrate " PROJECT_VERSION "\n");
        return;
    }
    AUTO_FREE char *text = help_text(invocation->options.command);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s", text);
    json_object_set_new(invocation->extra, "help", json_string(text));
}

/* They are accepted, so that a script can give every command the same options. */
static void report_idle_options(struct invocation *invocation)
{
    const struct command *command = invocation->options.command;
    for (int id = 0; id < COMMON_OPTION_COUNT; id++)
        if (invocation->options.values[id] && command->idle_options >> id & 1)
            findings_add(&invocation->findings, SEVERITY_NOTE, FINDING_OPTION_UNUSED, NULL, "",
                         "--%s has no effect on %s, which contacts no host", option_table[id].name,
                         command->name);
}

static int run_command(struct invocation *invocation, struct error *error)
{
    if (option(invocation, OPTION_JSON))
        early_signals_catch(invocation->options.command->name);
    if (exports_check(invocation, error) < 0)
        return -1;
    if (!invocation->options.cluster_file)
        return invocation->options.command->run(invocation, error);
    invocation->cluster = cluster_load(invocation->options.cluster_file, error);
    /* destroy selects for itself, since it also knows the hosts that have left the file. */
    if (!invocation->cluster ||
        (invocation->options.command->role != ROLE_DESTROYS &&
         cluster_select(invocation->cluster, option(invocation, OPTION_LIMIT),
                        option(invocation, OPTION_EXCLUDE), error) < 0))
        return -1;
    const struct string_list *idle_keys = &invocation->cluster->idle_keys;
    for (size_t i = 0; i < idle_keys->count; i++)
        findings_add(&invocation->findings, SEVERITY_NOTE, FINDING_OPTION_UNUSED, NULL, "remove it",
                     "%s", idle_keys->items[i]);
    return invocation->options.command->run(invocation, error);
}

static void release(struct invocation *invocation)
{
    fleet_destroy(invocation->operation.fleet);
    operation_release(&invocation->operation);
    state_close(invocation->operation.state);
    cluster_destroy(invocation->cluster);
    results_release(&invocation->results);
    history_release(&invocation->history);
    findings_release(&invocation->findings);
    json_decref(invocation->hosts);
    json_decref(invocation->extra);
    options_release(&invocation->options);
    free(invocation->command_line);
    free(invocation->holder);
}

int main(int argc, char **argv)
{
    if (ssh_answer_askpass(argc, argv))
        return 0;
    prepare_process();
    struct invocation invocation = {
        .command_line = shell_join(&(struct string_list){argv, (size_t)argc}),
        .hosts = json_array(),
        .extra = json_object(),
    };
    invocation.results.command_line = invocation.command_line;
    invocation.results.history = &invocation.history;
    struct error error;
    int result = options_parse(argc, argv, &invocation.options, &error);
    console_setup(option(&invocation, OPTION_QUIET)     ? VERBOSITY_QUIET
                  : option(&invocation, OPTION_VERBOSE) ? VERBOSITY_VERBOSE
                                                        : VERBOSITY_NORMAL,
                  option(&invocation, OPTION_JSON));
    if (result == 0 && (option(&invocation, OPTION_HELP) || option(&invocation, OPTION_VERSION)))
        describe_program(&invocation);
    else if (result == 0)
        result = run_command(&invocation, &error);
    if (result == 0 && invocation.options.command)
        report_idle_options(&invocation);
    invocation_leave_hosts(&invocation);
    early_signals_release();
    int status = invocation_report(&invocation, result < 0 ? &error : NULL);
    release(&invocation);
    return status;
}
