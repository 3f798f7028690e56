/*
 * Cuts a log into clean lines as its bytes arrive, in bounded memory. It takes UTF-8 or UTF-16, any
 * line ends and Docker's JSON records, and drops colour codes, control characters and invisible
 * marks.
 */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/memory.h"

/* What launchers, log collectors and web pages put before each line of a program's output. */
struct log_prefix {
    int rank; /* of mpirun's, srun's or torchrun's tag; else -1 */
    int task; /* of mpirun's or srun's tag, which may stand for several ranks; else -1 */
    bool is_pytorch_rank;
    char host[128]; /* of pdsh, or a pod or container; else "" */
    bool is_stderr;
    long number; /* the line number that a page or an editor put there; else 0 */
};

/* Whether it may stand in the name of a host or a program. */
static inline bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || character == '.' || character == '_' ||
           character == '-';
}

/* "train2.py", which stands where a host's name might. */
bool name_is_of_code(const char *name, size_t size);

/*
 * Fills `prefix` and returns the rest of `line`. A bare number is taken for a line number where
 * nothing else fits, or where it follows `last_number`, which is that of the line before, or 0.
 */
const char *log_prefix_split(const char *line, long last_number, struct log_prefix *prefix);

/*
 * The length of the tag "[1,0]<stdout>:" at the start of `text`, or 0. Open MPI tags each write, so
 * these also stand inside lines. Sets `rank` and `is_stderr`.
 */
size_t log_prefix_mpirun_tag(const char *text, struct log_prefix *prefix);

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
 * than a line takes to search. This looks for one character of `part`, which has two or more: in a
 * literal, the compiler picks a rare one.
 */
static inline __attribute__((always_inline)) const char *line_find(const char *line,
                                                                   const char *part)
{
    size_t rare = 0;
    if (__builtin_constant_p(*part)) {
        rare = strcspn(part, "ABCDEFGHIJKLMNOPQRSTUVWXYZ#<=_fqvwz");
        rare = part[rare] ? rare : 0;
    }
    size_t near = rare ? rare - 1 : 1;
    for (const char *at = line; (at = strchr(at, part[rare])); at++)
        if ((size_t)(at - line) >= rare && (at - rare)[near] == part[near] &&
            strncmp(at - rare, part, strlen(part)) == 0)
            return at - rare;
    return NULL;
}

/* text_starts_with for every line: most differ at once, and need no call. `start` is not empty. */
static inline bool line_starts_with(const char *line, const char *start)
{
    return *line == *start && strncmp(line, start, strlen(start)) == 0;
}

struct log_lines;

struct log_lines *log_lines_create(log_line_f *take, void *context);
void log_lines_feed(struct log_lines *lines, const char *data, size_t size);

/* Passes on a last line that has no end, and frees `lines`. */
void log_lines_finish(struct log_lines *lines);

/* One printable line of at most `limit` bytes, without secrets. */
NEVER_NULL char *log_quote(const char *text, size_t limit);
