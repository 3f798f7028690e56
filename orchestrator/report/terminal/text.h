/* What the printers share. */
#pragma once

#include <unistd.h>

#include "base/console.h"
#include "common/hostlist.h"
#include "common/units.h"
#include "model/members.h"
#include "model/wording.h"
#include "report/terminal.h"

#define SAY(...) console_print(STDOUT_FILENO, STYLE_PLAIN, __VA_ARGS__)

enum style outcome_style(enum outcome outcome);

/* These print a line on stdout. On a terminal it is wrapped, and goes on at an indent. */
PRINTF_LIKE(2) void print_line(enum style style, const char *format, ...);
PRINTF_LIKE(2) void print_outcome(enum outcome outcome, const char *format, ...);
PRINTF_LIKE(4)
void print_field(enum style style, int label_width, const char *label, const char *format, ...);

/* A blank line on a terminal, where progress and results share the screen. */
void print_gap(int fd);
