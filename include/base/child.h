/*
 * Child processes. Each has a session of its own, out of reach of the terminal's Ctrl-C. A guard
 * process kills them and their helpers when the controller dies, however it dies.
 */
#pragma once

#include "base/event_loop.h"
#include "common/error.h"
#include "common/string_list.h"

struct children;
struct child;

struct child_options {
    const struct string_list *arguments;
    const struct string_list *variables;       /* NAME=VALUE sets one, NAME removes one; or NULL */
    int stdio[3];                              /* the caller keeps these; -1 is /dev/null */
    void (*exited)(void *context, int status); /* a signal makes the status negative */
    void *context;
};

NEVER_NULL struct children *children_create(struct uv_loop_s *loop);

/* A private folder with a short path, removed when the controller ends. */
const char *children_folder(struct children *children, struct error *error);

/* Every child must be destroyed. The loop runs until all have exited. */
void children_destroy(struct children *children);

struct child *child_start(struct children *children, const struct child_options *options,
                          struct error *error);
int child_id(const struct child *child);

/* Kills the child's process group. No callback follows. */
void child_destroy(struct child *child);

/* The same, after it has had this long to exit by itself. */
void child_destroy_after(struct child *child, double seconds);

/* Runs a short program to its end, and keeps what it printed. */

struct capture;

struct capture_options {
    const struct string_list *arguments;
    const struct string_list *variables; /* or NULL */
    const char *input;
    double timeout_seconds;
    /* `text` is the output, or after a failure the reason. The capture is gone once it returns. */
    void (*finished)(void *context, bool succeeded, const char *text);
    void *context;
};

/* A failure to start is also reported through `finished`, from the loop. */
NEVER_NULL struct capture *capture_start(struct uv_loop_s *loop, struct children *children,
                                         const struct capture_options *options);
void capture_cancel(struct capture *capture);
