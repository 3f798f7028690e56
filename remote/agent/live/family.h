/* This login's processes, and those that make up one rank. */
#pragma once

#include "common/string_list.h"
#include "sockets.h"

enum {
    PID_TEXT_SIZE = 12
};

struct process {
    char pid[PID_TEXT_SIZE];
    char parent[PID_TEXT_SIZE];
    char state;   /* as in /proc */
    bool is_fork; /* it has started no program of its own */
    uint32_t age_seconds;
};

struct processes {
    struct process *items;
    size_t count;
};

/* Without those that have ended. */
struct processes processes_list(void);
const struct process *processes_find(const struct processes *processes, const char *pid);
void processes_release(struct processes *processes);

/* The state of "PID" or "PID/task/TID", or X. */
char process_state(const char *pid);

/* The number after `label` in /proc/PID/FILE, or 0. */
uint64_t process_figure(const char *pid, const char *file, const char *label);

/* The words of its `environ` or `cmdline`. */
struct string_list process_words(const char *pid, const char *file);

/* What its descriptors lead to. Unless NULL, `numbers` gets theirs. */
struct string_list process_open_files(const char *pid, struct string_list *numbers);

struct family {
    struct processes members; /* parents first; none if the rank is gone */
    /* The member that talks to the other ranks: a script may be around it, and workers below. */
    const struct process *main;
    const struct tcp_socket **sockets; /* that one's */
    size_t socket_count;
};

/* It borrows from `table`. */
struct family family_of(const char *pid, const struct processes *all,
                        const struct socket_table *table);
bool family_holds(const struct family *family, const struct tcp_socket *socket);
void family_release(struct family *family);
