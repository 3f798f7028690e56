/* Wrapping, and the findings and the verdict with which every command ends. */
#include "text.h"

#include <ctype.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/text.h"

enum {
    DEFAULT_WIDTH = 80,
    INDENT = 2,
    FEWEST_CAUSE_WORDS = 3, /* less before a colon is a name, such as a file's */
};

#define FIX_LABEL "  fix: "
#define COMMAND_INDENT "         "

/* 0 where it is no terminal. */
static size_t width_of(int fd)
{
    struct winsize window = {0};
    if (ioctl(fd, TIOCGWINSZ, &window) < 0)
        return 0;
    return window.ws_col ? window.ws_col : DEFAULT_WIDTH;
}

static size_t columns_of(const char *text, size_t size)
{
    size_t columns = 0;
    for (size_t i = 0; i < size; i++)
        columns += ((unsigned char)text[i] & 0xc0) != 0x80;
    return columns;
}

static bool starts_with_word(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (text_starts_with(text, *words) && strchr(" ,;:)", text[strlen(*words)]))
            return true;
    return false;
}

/* What stays on one line: a word, all between backticks, or a figure with its unit. */
static size_t unbroken_size(const char *text)
{
    static const char *const units[] = {"B",    "KiB",  "MiB",  "GiB",  "kB/s",
                                        "MB/s", "GB/s", "Mb/s", "Gb/s", NULL};
    const char *at = text;
    for (; *at; at++) {
        const char *closing = *at == '`' ? strchr(at + 1, '`') : NULL;
        if (closing)
            at = closing;
        else if (*at == ' ' &&
                 !(at > text && isdigit((unsigned char)at[-1]) && starts_with_word(at + 1, units)))
            break;
    }
    return (size_t)(at - text);
}

static void wrap(struct buffer *out, const char *label, const char *text, size_t indent,
                 size_t width)
{
    size_t column = columns_of(label, strlen(label));
    buffer_append_text(out, label);
    for (const char *at = text; *at;) {
        size_t spaces = strspn(at, " ");
        size_t size = unbroken_size(at + spaces);
        size_t columns = columns_of(at + spaces, size);
        bool breaks = width && at > text && size && column + spaces + columns > width;
        if (breaks)
            buffer_printf(out, "\n%*s%.*s", (int)indent, "", (int)size, at + spaces);
        else
            buffer_append(out, at, spaces + size);
        column = (breaks ? indent : column + spaces) + columns;
        at += spaces + size;
    }
    buffer_append_char(out, '\n');
}

static void print_with_styled_start(int fd, enum style style, size_t size, const char *text)
{
    console_write(fd, style, text, size);
    console_write(fd, STYLE_PLAIN, text + size, strlen(text + size));
}

static void print_labelled(int fd, enum style style, const char *label, const char *text)
{
    AUTO(buffer) lines = {0};
    wrap(&lines, label, text, INDENT, width_of(fd));
    print_with_styled_start(fd, style, strlen(label), lines.data);
}

static void print_wrapped(enum style style, const char *label, size_t indent, const char *text)
{
    AUTO(buffer) lines = {0};
    wrap(&lines, label, text, indent, width_of(STDOUT_FILENO));
    console_write(STDOUT_FILENO, style, lines.data, lines.size);
}

void print_line(enum style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    print_wrapped(style, "", strspn(text, " ") + INDENT, text);
}

void print_field(enum style style, int label_width, const char *label, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *padded = xformat("%-*s ", label_width, label);
    print_wrapped(style, padded, strlen(padded) + INDENT, text);
}

enum style outcome_style(enum outcome outcome)
{
    return outcome == OUTCOME_PASS   ? STYLE_GOOD
           : outcome == OUTCOME_FAIL ? STYLE_BAD
                                     : STYLE_WARNING;
}

void print_outcome(enum outcome outcome, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *label = xformat("%s ", outcome_label(outcome));
    print_labelled(STDOUT_FILENO, outcome_style(outcome), label, text);
}

void print_gap(int fd)
{
    if (width_of(fd))
        console_write(fd, STYLE_PLAIN, "\n", 1);
}

void terminal_outcome(int fd, enum outcome outcome)
{
    console_print(fd, outcome_style(outcome), "%s", outcome_label(outcome));
}

void terminal_verdict(int fd, const char *subject, const struct verdict *verdict)
{
    AUTO_FREE char *tally = verdict_tally(verdict);
    print_gap(fd);
    terminal_outcome(fd, verdict->outcome);
    console_print(fd, STYLE_PLAIN, " %s: %s\n", subject, tally);
}

void terminal_bad_input(const char *label, const char *text)
{
    print_labelled(STDERR_FILENO, STYLE_BAD, label, text);
}

/* The length of the message's first clause. What is quoted or in brackets does not end it. */
static size_t cause_size(const char *message)
{
    static const char openings[] = "\"`(";
    size_t words = 1;
    const char *at = message;
    for (; *at; at++) {
        const char *closing = strchr(openings, *at) ? strchr(at + 1, *at == '(' ? ')' : *at) : NULL;
        if (closing)
            at = closing;
        else if (strchr(":;", *at) && at[1] == ' ' && words >= FEWEST_CAUSE_WORDS)
            break;
        words += *at == ' ';
    }
    return (size_t)(at - message);
}

/* The length of a shell command, up to any comment. */
static size_t command_size(const char *command)
{
    char quote = 0;
    const char *at = command;
    for (; *at && (quote || !text_starts_with(at, " # ")); at++) {
        if (*at == '\\' && quote != '\'' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (!quote && strchr("'\"", *at))
            quote = *at;
    }
    return (size_t)(at - command);
}

/* Backticks also hold keys, options and this program's own commands, which no shell runs alone. */
static bool is_shell_command(const char *text, size_t size)
{
    static const char *const ours[] = {
        "deploy",  "accept", "run",  "launch",  "jobs",    "logs",     "stop",    "collect",
        "exec",    "check",  "info", "burn-in", "isolate", "diagnose", "tune",    "history",
        "compare", "report", "show", "destroy", "init",    "import",   "explain", NULL};
    const char *space = memchr(text, ' ', size);
    return space && space[1] != '=' && islower((unsigned char)*text) &&
           !starts_with_word(text, ours);
}

static bool starts_bare_command(const char *text)
{
    static const char *const programs[] = {"sudo",     "echo",        "ssh-keygen",       "ssh-add",
                                           "scontrol", "ssh-copy-id", "nccl-orchestrate", NULL};
    return starts_with_word(text, programs) ||
           (text_starts_with(text, "for ") && strstr(text, "; do "));
}

/* A fix is a series of these. Either part may be empty. */
struct fix_step {
    size_t prose_size;
    const char *command;
    size_t command_size;
    const char *rest;
};

/*
 * A command stands between backticks, or without them at the fix's start or after a colon. One that
 * shares brackets with other words is an aside, and stays in them.
 */
static struct fix_step next_step(const char *text, bool is_first)
{
    const char *at = text;
    bool is_in_brackets = false;
    for (; *at; at++) {
        size_t prose = (size_t)(at - text);
        if (strchr("()", *at))
            is_in_brackets = *at == '(';
        const char *closing = *at == '`' ? strchr(at + 1, '`') : NULL;
        bool is_bracketed = closing && prose && at[-1] == '(' && closing[1] == ')';
        if (closing && (is_bracketed || !is_in_brackets) &&
            is_shell_command(at + 1, (size_t)(closing - at - 1))) {
            const char *rest = closing + 1 + is_bracketed;
            return (struct fix_step){prose - is_bracketed, at + 1, (size_t)(closing - at - 1),
                                     rest + strspn(rest, ",;: ")};
        }
        if (closing) {
            at = closing;
        } else if ((prose > 1 ? text_starts_with(at - 2, ": ") : is_first && !prose) &&
                   starts_bare_command(at)) {
            size_t size = command_size(at);
            return (struct fix_step){prose, at, size, at + size + strspn(at + size, " #")};
        }
    }
    return (struct fix_step){(size_t)(at - text), at, 0, at};
}

static void append_fix(struct buffer *out, const char *fix, size_t width)
{
    for (const char *rest = fix; *rest;) {
        bool is_first = rest == fix;
        struct fix_step step = next_step(rest, is_first);
        AUTO_FREE char *prose = xstrndup(rest, step.prose_size);
        AUTO_FREE char *label = xformat("%*s", (int)strlen(FIX_LABEL), is_first ? FIX_LABEL : "");
        if (step.prose_size || is_first)
            wrap(out, label, step.prose_size ? text_trim(prose) : "run", strlen(label), width);
        if (step.command_size)
            buffer_printf(out, COMMAND_INDENT "%.*s\n", (int)step.command_size, step.command);
        rest = step.rest;
    }
}

char *finding_text(const struct finding *finding, size_t width)
{
    if (!width)
        return finding_line(finding);
    const char *message = finding->message;
    AUTO_FREE char *hosts = hostlist_fold(&finding->hosts);
    AUTO_FREE char *label =
        xformat("%s: %s%s", severity_name(finding->severity), hosts, *hosts ? ": " : "");
    bool fits = strlen(label) + strlen(message) + strlen(finding_name(finding)) + 3 <= width;
    size_t size = fits ? strlen(message) : cause_size(message);
    AUTO_FREE char *cause =
        xformat("%s%.*s [%s]", label, (int)size, message, finding_name(finding));
    struct buffer text = {0};
    wrap(&text, "", cause, 2 * INDENT, width);
    if (message[size])
        wrap(&text, "  ", message + size + strlen(": "), INDENT, width);
    append_fix(&text, finding->fix, width);
    return buffer_take(&text);
}

void terminal_findings(const struct findings *findings)
{
    static const enum style styles[] = {STYLE_BAD, STYLE_WARNING, STYLE_WARNING, STYLE_FAINT};
    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++) {
        for (size_t i = 0; i < findings->count; i++) {
            if (findings->items[i].severity != severity)
                continue;
            AUTO_FREE char *text = finding_text(&findings->items[i], width_of(STDERR_FILENO));
            print_gap(STDERR_FILENO);
            print_with_styled_start(STDERR_FILENO, styles[severity], strcspn(text, " "), text);
        }
    }
}
