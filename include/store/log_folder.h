/* A folder in logs/, for a job that is not a run. */
#pragma once

#include "store/state.h"

struct log_folder {
    char *path; /* NULL if it could not be made, which is a finding */
    int lock;
};

/* It is kept until it is released, and then while it is among the latest few. */
struct log_folder log_folder_create(struct state *state, const char *name,
                                    struct findings *findings);
void log_folder_release(struct log_folder *folder);
