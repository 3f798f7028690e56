#include "cli/cli.h"
#include "common/buffer.h"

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
