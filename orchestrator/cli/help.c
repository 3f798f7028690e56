#include <stdio.h>
#include <stdlib.h>

#include "options.h"

static void print_option(int id)
{
    const struct option_entry *option = &option_table[id];
    char *form = xformat("%c%c%c --%s %s", option->letter ? '-' : ' ',
                         option->letter ? option->letter : ' ', option->letter ? ',' : ' ',
                         option->name, option->value_name ? option->value_name : "");
    printf("  %-22s %s\n", form, option->summary);
    free(form);
}

static void print_command(const struct command *command)
{
    printf("  %s%s%s\n      %s\n", command->name, *command->operand_names ? " " : "",
           command->operand_names, command->summary);
    for (int id = OPTION_NO_RUN; id < OPTION_COUNT; id++)
        if (command->options & (1U << id))
            print_option(id);
}

void help_print(const struct command *command)
{
    puts("Usage: nccl-orchestrate CLUSTER.ini COMMAND [OPTION...]\n"
         "Set up GPU hosts over ssh, run NCCL collectives across them, and say how they did.\n\n"
         "Commands:");
    for (const struct command *listed = command_table; listed->name; listed++)
        if (!command || command == listed)
            print_command(listed);
    puts("\nOptions for every command:");
    for (int id = 0; id < OPTION_NO_RUN; id++)
        print_option(id);
    puts("\nThe least cluster file:\n"
         "  [cluster]\n"
         "  hosts = gpu[01-04]\n\n"
         "Exit status: 0 healthy; 1 a fault; 2 bad usage or input, and no host was touched;\n"
         "3 a host was unreachable or the cluster is locked; 128+n signal n.");
}
