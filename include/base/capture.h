/* Runs a short program to its end, and keeps what it printed. */
#pragma once

#include "base/child.h"
#include "common/buffer.h"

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
