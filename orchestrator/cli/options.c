/* Parsing the command line, and its help. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "common/buffer.h"
#include "config/suggest.h"

static const struct command *find_command(const char *name)
{
    for (const struct command *command = command_table; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

/* Adds the commands that take a cluster file to the error. */
static int offer_commands(struct error *error)
{
    AUTO(buffer) names = {0};
    for (const struct command *command = command_table; command->name; command++)
        if (command->operands != OPERANDS_INPUTS)
            buffer_printf(&names, "%s%s", names.size ? ", " : "", command->name);
    error_format(error, "%s; choose from %s", error->text, names.data);
    return -1;
}

static int refuse_command(const char *word, struct error *error)
{
    const char *names[32] = {0};
    for (size_t i = 0; command_table[i].name; i++)
        names[i] = command_table[i].name;
    /* Whoever guesses "status" is close to "stop", and does not mean it. */
    const char *meant = strcmp(word, "status") == 0 ? NULL : suggest_close(word, names);
    if (meant)
        return error_set(error, "unknown command \"%s\"; did you mean \"%s\"?", word, meant);
    error_format(error, "unknown command \"%.200s\"", word);
    return offer_commands(error);
}

static void refuse_option(const char *word, const char *meant, const struct command *command,
                          struct error *error)
{
    if (meant)
        error_format(error, "unknown option %s; did you mean --%s?", word, meant);
    else if (command && strcmp(command->name, "launch") == 0)
        error_format(error,
                     "unknown option %s; `slots` and --limit set the number of ranks, and mpirun's "
                     "own options go in [mpi] args",
                     word);
    else
        error_format(error, "unknown option %s; see --help", word);
}

static int find_option(const char *word, const struct command *command, struct error *error)
{
    const char *names[OPTION_COUNT + 1] = {0};
    AUTO_FREE char *name =
        xstrndup(word + strspn(word, "-"), strcspn(word + strspn(word, "-"), "="));
    int found = -1;
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_entry *option = &option_table[id];
        names[id] = option->name;
        /* -vv is -v: other tools teach people to repeat it. */
        bool is_letter = word[1] != '-' && option->letter &&
                         word[1 + strspn(word + 1, (char[]){option->letter, 0})] == '\0';
        if (is_letter || (word[1] == '-' && strcmp(option->name, name) == 0))
            found = id;
    }
    if (found < 0)
        refuse_option(word, suggest_close(name, names), command, error);
    return found;
}

/* Moves `*at` past the option's value, if that is the next word. */
static int take_option(char **argv, int *at, struct options *options, struct error *error)
{
    const char *word = argv[*at];
    int id = find_option(word, options->command, error);
    if (id < 0)
        return -1;
    const struct option_entry *option = &option_table[id];
    const char *equals = strchr(word, '=');
    const char *value = equals ? equals + 1 : "";
    if (equals && !option->value_name)
        return error_set(error, "--%s takes no value", option->name);
    if (!equals && option->value_name && argv[*at + 1] && strncmp(argv[*at + 1], "--", 2) != 0)
        value = argv[++*at];
    if (option->value_name && !*value)
        return error_set(error, "--%s needs a value: --%s %s", option->name, option->name,
                         option->value_name);
    if (id == OPTION_EXPORT)
        string_list_add(&options->exports, value);
    AUTO_FREE char *old = options->values[id];
    bool adds_up = old && (id == OPTION_LIMIT || id == OPTION_EXCLUDE);
    options->values[id] = adds_up ? xformat("%s,%s", old, value) : xstrdup(value);
    return 0;
}

static bool takes_inputs(const struct options *options)
{
    return options->command && options->command->operands == OPERANDS_INPUTS;
}

static int take_word(const char *word, struct options *options, struct error *error)
{
    if (!options->command && find_command(word))
        options->command = find_command(word);
    else if (!options->cluster_file && !takes_inputs(options))
        options->cluster_file = word;
    else if (!options->command)
        return refuse_command(word, error);
    else
        string_list_add(&options->operands, word);
    return 0;
}

static int check(const struct options *options, struct error *error)
{
    const struct command *command = options->command;
    if (takes_inputs(options) && (options->cluster_file || !options->operands.count))
        return error_set(error, "%s %s; write \"nccl-orchestrate %s %s\"", command->name,
                         options->cluster_file ? "takes no cluster file" : "has nothing to work on",
                         command->name, command->operand_names);
    if (!command && options->cluster_file) {
        error_format(error, "a command must follow \"%.200s\"", options->cluster_file);
        return offer_commands(error);
    }
    if (!command ||
        (!options->cluster_file && !takes_inputs(options) && !options->values[OPTION_REPLAY]))
        return error_set(error, "a cluster file and a command are needed, as in "
                                "\"nccl-orchestrate cluster.ini deploy\"; see --help");
    for (int id = COMMON_OPTION_COUNT; id < OPTION_COUNT; id++)
        if (options->values[id] && !command_has_option(command, id))
            return error_set(error, "%s has no --%s; see \"nccl-orchestrate %s --help\"",
                             command->name, option_table[id].name, command->name);
    if (options->values[OPTION_YES] && !options->values[OPTION_FIX])
        return error_set(error, "--yes answers the question of --fix; add that, or leave it out");
    if (command->operands == OPERANDS_NONE && options->operands.count)
        return error_set(error, "%s takes no \"%s\"", command->name, options->operands.items[0]);
    if (command->operands == OPERANDS_COMMAND && !options->operands.count)
        return error_set(error, "%s needs something to start: %s %s", command->name, command->name,
                         command->operand_names);
    return 0;
}

int options_parse(int argc, char **argv, struct options *options, struct error *error)
{
    bool failed = false;
    bool is_past_options = false;
    for (int at = 1; at < argc; at++) {
        struct error later;
        struct error *report = failed ? &later : error;
        const char *word = argv[at];
        if (at == 1 && strcmp(word, "help") == 0 && access(word, F_OK) < 0)
            options->values[OPTION_HELP] = xstrdup("");
        else if (is_past_options && options->command &&
                 (options->cluster_file || takes_inputs(options)))
            string_list_add(&options->operands, word);
        else if (!is_past_options && strcmp(word, "--") == 0)
            is_past_options = true;
        else if (!is_past_options && word[0] == '-' && word[1])
            failed |= take_option(argv, &at, options, report) < 0;
        else
            failed |= take_word(word, options, report) < 0;
        is_past_options |=
            options->operands.count && options->command->operands == OPERANDS_COMMAND;
    }
    if (failed)
        return -1;
    return options->values[OPTION_HELP] || options->values[OPTION_VERSION] ? 0
                                                                           : check(options, error);
}

void options_release(struct options *options)
{
    for (int id = 0; id < OPTION_COUNT; id++)
        free(options->values[id]);
    string_list_release(&options->exports);
    string_list_release(&options->operands);
}

static const char heading[] =
    "Usage: nccl-orchestrate [CLUSTER.ini] COMMAND [OPTION...]\n"
    "Set up GPU hosts over ssh, measure NCCL, and name the host at fault.\n";

static const char ending[] =
    "\nA minimal cluster file:\n"
    "  [cluster]\n"
    "  hosts = gpu[01-04]\n\n"
    "Exit status: 0 pass; 1 a fault; 2 bad usage or input, no host touched;\n"
    "3 unknown, as with an unreachable host or a locked cluster; 128+n signal n.\n"
    "\"nccl-orchestrate COMMAND --help\" lists a command's own options.\n";

char *command_form(const struct command *command)
{
    return xformat("%s%s [OPTION...]%s%s",
                   command->operands == OPERANDS_INPUTS ? "" : "CLUSTER.ini ", command->name,
                   *command->operand_names ? " " : "", command->operand_names);
}

char *option_form(int id)
{
    const struct option_entry *option = &option_table[id];
    struct buffer form = {0};
    if (option->letter)
        buffer_printf(&form, "-%c, ", option->letter);
    buffer_printf(&form, "--%s", option->name);
    if (option->value_name)
        buffer_printf(&form, " %s", option->value_name);
    return buffer_take(&form);
}

static void add_option(struct buffer *text, int id)
{
    AUTO_FREE char *form = option_form(id);
    buffer_printf(text, "  %-19s %s\n", form, option_table[id].summary);
}

static void add_commands(struct buffer *text, const char *title, bool without_file)
{
    buffer_printf(text, "\n%s:\n", title);
    for (const struct command *command = command_table; command->name; command++)
        if ((command->operands == OPERANDS_INPUTS) == without_file)
            buffer_printf(text, "  %-8s %s\n", command->name, command->summary);
}

static void add_command(struct buffer *text, const struct command *command)
{
    AUTO_FREE char *form = command_form(command);
    buffer_printf(text, "Usage: nccl-orchestrate %s\n  %s\n\n%s\n%s", form, command->summary,
                  command->details, command->options ? "\nOptions:\n" : "");
    for (int id = COMMON_OPTION_COUNT; id < OPTION_COUNT; id++)
        if (command_has_option(command, id))
            add_option(text, id);
}

char *help_text(const struct command *command)
{
    struct buffer text = {0};
    if (command) {
        add_command(&text, command);
    } else {
        buffer_append_text(&text, heading);
        add_commands(&text, "Commands on a cluster file", false);
        add_commands(&text, "Commands without one", true);
    }
    buffer_append_text(&text, "\nOptions for every command:\n");
    for (int id = 0; id < COMMON_OPTION_COUNT; id++)
        add_option(&text, id);
    if (!command)
        buffer_append_text(&text, ending);
    return buffer_take(&text);
}
