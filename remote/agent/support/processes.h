/* Starting, watching and ending processes. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"
#include "common/string_list.h"

/* A wait status as a shell reports it. */
int exit_status_of(int wait_status);

/* For a new process: these become its descriptors from 0 on, and all others close. -1: /dev/null.
 */
void descriptors_keep(int *fds, int count);

/* Unblocks every signal and gives it its default action. */
void signals_restore(void);

/* For a short write that must not stay half done: a stopped task has a moment before SIGKILL. */
void finish_despite_stop(void);

/* The text of /proc/PID/NAME, or "". */
NEVER_NULL char *process_read(const char *pid, const char *name);

/* The fields of its `stat` from the state on, or none. The caller releases the list. */
struct string_list process_stat(const char *pid);

/* -1 where `pid` is no process. */
pid_t process_parent(const char *pid);

/* Signals this process's children, except `spared`. */
void children_signal(int signal, pid_t spared);

/* In a subreaper: kills and reaps all that descends from it, waiting at most a few seconds. */
void descendants_kill(void);

/* Becomes the program, found on the PATH of `variables`. Else says why and exits 126 or 127. */
_Noreturn void process_become(const struct string_list *words, const struct string_list *variables);

/*
 * In a subreaper whose command has been reaped. Gives its children a second to end, and then
 * lists the first few, each as a `struct leftover`.
 */
void leftovers_list(struct buffer *list);

/* A child whose output is collected, and which is given up when it falls silent. */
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
