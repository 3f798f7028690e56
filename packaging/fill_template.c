/* Copies its input, with the tables of commands, options and findings at the marked lines. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "model/catalogue.h"

/* roff would make a plain hyphen one that cannot be pasted. */
static void print_roff(const char *text)
{
    for (; *text; text++) {
        if (*text == '-')
            putchar('\\');
        putchar(*text);
    }
}

/* Takes over `term`. */
static void print_entry(char *term, const char *summary)
{
    fputs(".TP\n\\fB", stdout);
    print_roff(term);
    printf("\\fR\n%c", toupper((unsigned char)*summary));
    print_roff(summary + 1);
    puts(".");
    free(term);
}

static void print_manual_option(int id)
{
    print_entry(option_form(id), option_table[id].summary);
}

static void print_manual_commands(void)
{
    for (const struct command *command = command_table; command->name; command++) {
        print_entry(command_form(command), command->summary);
        print_roff(command->details);
        puts("\n.RS");
        for (int id = COMMON_OPTION_COUNT; id < OPTION_COUNT; id++)
            if (command_has_option(command, id))
                print_manual_option(id);
        puts(".RE");
    }
}

static void print_completion_tables(void)
{
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_entry *option = &option_table[id];
        if (id < COMMON_OPTION_COUNT)
            printf("    common+=(--%s)\n", option->name);
        if (option->value_name)
            printf("    values[--%s]=%s\n", option->name, option->value_name);
    }
    for (const struct command *command = command_table; command->name; command++) {
        printf("    %s_file+=(%s)\n", command->operands == OPERANDS_INPUTS ? "without" : "with",
               command->name);
        printf("    operands[%s]='%s'\n", command->name, command->operand_names);
        printf("    options[%s]='", command->name);
        for (int id = COMMON_OPTION_COUNT; id < OPTION_COUNT; id++)
            if (command_has_option(command, id))
                printf(" --%s", option_table[id].name);
        puts("'");
    }
}

static void print_findings(void)
{
    static const char *const headings[] = {[RANK_COMMAND] = "The command itself",
                                           [RANK_LOGIN] = "Reaching the hosts",
                                           [RANK_SETUP] = "Setting up and removing",
                                           [RANK_NETWORK] = "The network",
                                           [RANK_SOFTWARE] = "Driver, Open MPI, NCCL and programs",
                                           [RANK_RDMA] = "RDMA",
                                           [RANK_SETTINGS] = "Settings",
                                           [RANK_GPU] = "GPUs and the PCI bus",
                                           [RANK_FIX] = "check --fix",
                                           [RANK_JOB] = "Jobs and their logs",
                                           [RANK_TABLE] = "nccl-tests' tables",
                                           [RANK_HISTORY] = "Stored results",
                                           [RANK_SEARCH] = "isolate and tune"};
    for (size_t id = FINDING_NONE + 1; id < FINDING_OTHER; id++) {
        const struct finding_kind *kind = &catalogue[id];
        if (id == FINDING_NONE + 1 || kind->rank != kind[-1].rank)
            printf("\n## %s\n\n| Id | Cause |\n|---|---|\n", headings[kind->rank]);
        printf("| `%s`%s", kind->id,
               kind->effect == EFFECT_UNREACHED || kind->effect == EFFECT_UNANSWERED ? "†" : "");
        if (kind->highest != SEVERITY_ERROR)
            printf(" (%s)", severity_name(kind->highest));
        printf(" | %s |\n", kind->cause);
    }
}

int main(void)
{
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, stdin) > 0) {
        if (strstr(line, "@MANUAL_COMMANDS@"))
            print_manual_commands();
        else if (strstr(line, "@MANUAL_OPTIONS@"))
            for (int id = 0; id < COMMON_OPTION_COUNT; id++)
                print_manual_option(id);
        else if (strstr(line, "@COMPLETION_TABLES@"))
            print_completion_tables();
        else
            fputs(line, stdout);
        /* This page is its own template, so what follows the mark is an earlier copy. */
        if (strstr(line, "<!-- The rest is made from")) {
            print_findings();
            break;
        }
    }
    return fflush(stdout) != 0 || ferror(stdout) || ferror(stdin);
}
