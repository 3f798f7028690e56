/* --html, --csv, --junit and --prometheus. */
#pragma once

#include "commands/commands.h"
#include "report/export.h"

/* Refuses a file that cannot be written or is no such export, before any work is done. The file "-"
 * is standard output, which is from then on kept for it. */
int exports_check(struct invocation *invocation, struct error *error);

/* Writes the files asked for, from what the command measured and how it ended. */
int exports_write(struct invocation *invocation, const struct findings *findings,
                  struct verdict verdict, struct error *error);

/* The same from stored results. */
int exports_write_report(const struct invocation *invocation, const struct report_data *report,
                         struct error *error);
