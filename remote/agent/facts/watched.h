/* Children whose output is collected, and which are given up when they fall silent. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"
#include "common/string_list.h"

struct watched {
    struct buffer output;
    struct buffer errors; /* all else that it printed */
    bool is_stuck;
    int wait_status;
    pid_t pid;
    int ends[2];
    double last_heard;
};

/*
 * Starts `words`: the open file `program`, or for -1 the first word. What it writes to `output_fd`
 * is its output. A failure to start is an exit status above 125, with a message.
 */
void watched_start(struct watched *child, int program, const struct string_list *words,
                   const struct string_list *variables, int output_fd);

/* Returns when each has ended, or has had no output for `seconds` and was sent SIGKILL. */
void watched_await(struct watched *children, size_t count, double seconds);
