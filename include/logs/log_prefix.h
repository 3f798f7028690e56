/* What launchers, log collectors and web pages put before each line of a program's output. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>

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
