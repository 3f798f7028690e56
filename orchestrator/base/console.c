#include "base/console.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/output_queue.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/untrusted.h"

#define PHASE_NAME "%-12s "

static struct {
    enum verbosity verbosity;
    bool stdout_is_reserved;
    bool is_terminal[3];
    bool has_colour;
    bool can_redraw;
    const char *phase;
    double phase_began;
    double last_drawn;
    bool line_is_drawn;
} console = {.verbosity = VERBOSITY_NORMAL};

void console_setup(enum verbosity verbosity, bool json)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    bool is_dumb = terminal && strcmp(terminal, "dumb") == 0;
    console.verbosity = verbosity;
    console.stdout_is_reserved = json;
    console.is_terminal[STDOUT_FILENO] = isatty(STDOUT_FILENO);
    console.is_terminal[STDERR_FILENO] = isatty(STDERR_FILENO);
    console.has_colour = !is_dumb && !(no_colour && *no_colour);
    console.can_redraw =
        !is_dumb && console.is_terminal[STDERR_FILENO] && verbosity > VERBOSITY_QUIET;
}

void console_reserve_stdout(void)
{
    console.stdout_is_reserved = true;
}

bool console_stdout_is_reserved(void)
{
    return console.stdout_is_reserved;
}

static void erase_line(void)
{
    if (console.line_is_drawn)
        output_queue_write(STDERR_FILENO, "\r\033[K", 4);
    console.line_is_drawn = false;
}

void console_write(int fd, enum style style, const char *data, size_t size)
{
    static const char *const colours[] = {"", "\033[32m", "\033[33m", "\033[31m", "\033[2m"};
    if (fd == STDOUT_FILENO && console.stdout_is_reserved)
        return;
    erase_line();
    if (!console.is_terminal[fd]) {
        output_queue_write(fd, data, size);
        return;
    }
    bool coloured = console.has_colour && style != STYLE_PLAIN;
    AUTO(buffer) text = {0};
    buffer_append_text(&text, coloured ? colours[style] : "");
    untrusted_to_printable(&text, data, size);
    buffer_append_text(&text, coloured ? "\033[0m" : "");
    output_queue_write(fd, text.data, text.size);
}

void console_write_output(int fd, const char *data, size_t size)
{
    /* A newline keeps a bar's last state. */
    static bool is_bar_drawn;
    if (!console.is_terminal[fd]) {
        console_write(fd, STYLE_PLAIN, data, size);
        return;
    }
    for (size_t line; size; data += line, size -= line) {
        line = output_first_line(data, size);
        bool is_blank = line == 1 ? *data == '\n' : line == 2 && *data == '\r';
        console.line_is_drawn &= !(is_bar_drawn && is_blank);
        console_write(fd, STYLE_PLAIN, data, line);
        is_bar_drawn = data[line - 1] == '\r';
        if (is_bar_drawn && console.can_redraw)
            console.line_is_drawn = true;
        else if (is_bar_drawn)
            console_write(fd, STYLE_PLAIN, "\n", 1);
    }
}

void console_print(int fd, enum style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    console_write(fd, style, text, strlen(text));
}

void console_note(enum verbosity level, const char *format, ...)
{
    if (console.verbosity < level)
        return;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    console_print(STDERR_FILENO, level == VERBOSITY_VERBOSE ? STYLE_FAINT : STYLE_PLAIN, "%s\n",
                  text);
}

void console_phase_begin(const char *name)
{
    console.phase = name;
    console.phase_began = console.last_drawn = clock_seconds();
}

void console_phase_update(const char *format, ...)
{
    if (!console.phase || !console.can_redraw || clock_seconds() - console.last_drawn < 0.1)
        return;
    console.last_drawn = clock_seconds();
    va_list args;
    va_start(args, format);
    AUTO_FREE char *detail = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *text = xformat(PHASE_NAME "%s (%.0f s)", console.phase, detail,
                                   console.last_drawn - console.phase_began);
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    AUTO(buffer) line = {0};
    buffer_append_char(&line, '\r');
    untrusted_to_printable(&line, text, strnlen(text, window.ws_col ? window.ws_col - 1U : 79));
    buffer_append_text(&line, "\033[K");
    output_queue_write(STDERR_FILENO, line.data, line.size);
    console.line_is_drawn = true;
}

void console_phase_end(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *summary = xvformat(format, args);
    va_end(args);
    if (console.phase)
        console_note(VERBOSITY_NORMAL, PHASE_NAME "%s (%.1f s)", console.phase, summary,
                     clock_seconds() - console.phase_began);
    console_phase_cancel();
}

void console_phase_cancel(void)
{
    erase_line();
    console.phase = NULL;
}
