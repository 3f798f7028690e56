/* Results go to stdout and progress to stderr. On a terminal, all text is made printable first. */
#pragma once

#include <stdbool.h>

#include "common/memory.h"

enum verbosity {
    VERBOSITY_QUIET,
    VERBOSITY_NORMAL,
    VERBOSITY_VERBOSE,
};

enum style {
    STYLE_PLAIN,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_FAINT,
};

/* With `json`, stdout is kept for the one object, and text meant for it is dropped. */
void console_setup(enum verbosity verbosity, bool json);

/* Drops such text from now on, as --json does. */
void console_reserve_stdout(void);
bool console_stdout_is_reserved(void);

void console_write(int fd, enum style style, const char *data, size_t size);

/* A job's output. On a terminal, the next text replaces a line that ends in a carriage return. */
void console_write_output(int fd, const char *data, size_t size);

PRINTF_LIKE(3) void console_print(int fd, enum style style, const char *format, ...);

/* A line on stderr, if the verbosity is at least `level`. */
PRINTF_LIKE(2) void console_note(enum verbosity level, const char *format, ...);

/* A phase has one line, redrawn on a terminal while it runs. Updates outside one are ignored. */
void console_phase_begin(const char *name);
PRINTF_LIKE(1) void console_phase_update(const char *format, ...);
PRINTF_LIKE(1) void console_phase_end(const char *format, ...);

/* Ends the phase, leaving no line. */
void console_phase_cancel(void);
