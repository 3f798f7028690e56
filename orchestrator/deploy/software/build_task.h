/* One build on one host: its log, and its result as it arrives. */
#pragma once

#include "deploy/operation.h"

struct build_task {
    struct node *node;
    const struct buffer *arguments;
    const char *log_path;
    const char *folder;      /* empty; gets the result */
    struct buffer *log_tail; /* gets the end of the log */
};

/* A lost host has its finding already, and leaves `error` empty. */
int build_task_run(struct build_task *build, struct error *error);
