/*
 * Cuts a log into clean lines as its bytes arrive, in bounded memory. It takes UTF-8 or UTF-16, any
 * line ends and Docker's JSON records, and drops colour codes, control characters and invisible
 * marks.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#include "common/memory.h"
#include "logs/log_prefix.h"

enum {
    LOG_LINE_LIMIT = 64 * 1024
};

/* Valid during the call only. The text may still be bad UTF-8: show it through untrusted.h. */
struct log_line {
    const char *whole;
    const char *text; /* what follows the prefix, inside `whole` */
    struct log_prefix prefix;
    uint64_t number; /* from 1 */
    bool is_tail;    /* the call before had the start of this line, up to LOG_LINE_LIMIT */
};

typedef void log_line_f(void *context, const struct log_line *line);

/*
 * strstr for what is asked of every line. glibc's fills a table at each call, which takes longer
 * than a line takes to search. `part` has two characters or more, and best starts with a rare one.
 */
static inline const char *line_find(const char *line, const char *part)
{
    while ((line = strchr(line, *part)) &&
           (line[1] != part[1] || strncmp(line, part, strlen(part)) != 0))
        line++;
    return line;
}

struct log_lines;

struct log_lines *log_lines_create(log_line_f *take, void *context);
void log_lines_feed(struct log_lines *lines, const char *data, size_t size);

/* Passes on a last line that has no end, and frees `lines`. */
void log_lines_finish(struct log_lines *lines);

/* One printable line of at most `limit` bytes, without secrets. */
NEVER_NULL char *log_quote(const char *text, size_t limit);
