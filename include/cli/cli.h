/* The command line. The tables of commands and options drive parsing, help, the manual page and
 * completion. */
#pragma once

#include "commands/options.h"

extern const struct command command_table[]; /* ends with a NULL name */

/* Reads the whole line even after an error, so that --json is known when reporting it. */
int options_parse(int argc, char **argv, struct options *options, struct error *error);
void options_release(struct options *options);

/* "CLUSTER.ini run [OPTION...] [NAME...]" and "--limit HOSTS" */
NEVER_NULL char *command_form(const struct command *command);
NEVER_NULL char *option_form(int id);

/* Of one command, or of all for NULL. */
NEVER_NULL char *help_text(const struct command *command);
