/*
 * Our marked lines in a file that is the user's. What had to be made for them (the folder, the
 * file, a last newline) is noted at the end of each line, so removing them can undo that too.
 */
#pragma once

#include "../tasks.h"

struct marked_file {
    const char *path;
    const char *mark;            /* every line of ours holds it; see prefix_mark */
    struct string_list wanted;   /* whole lines, each ending in the mark */
    struct string_list outdated; /* a marked line that holds one of these goes, unless wanted */
    bool only_replaces;          /* nothing is added unless something goes */
};

/* Notes the change, if there is one, under `description`. */
int marked_file_update(struct task_call *call, const struct marked_file *file,
                       const char *description, struct error *error);
