/* Keeping out of the way of a launch that is running. */
#pragma once

#include "deploy/operation.h"

/* An exec keeps its files too, but may run beside a measurement: it often is there to watch. */
#define EXEC_ID_START "exec-"

enum busy_with {
    BUSY_WITH_NOTHING,
    BUSY_WITH_JOB,
    BUSY_WITH_GPU_WORK,
};

struct busy_hosts {
    enum busy_with *with;     /* by place in the fleet */
    struct findings findings; /* errors that say what runs there */
};

void busy_hosts_release(struct busy_hosts *busy);

/* Those of these hosts on which the launch `id` runs, or with NULL any. */
struct busy_hosts running_jobs_find(struct operation *operation, struct node *const *nodes,
                                    size_t count, const char *id);

/* Reports and fails the busy hosts, and returns false if there is one; with --force, only warns. */
bool busy_hosts_allow(struct operation *operation, struct busy_hosts *busy);

/* The same for what runs under every host's prefix, also those of hosts that share it. */
bool running_jobs_allow_removal(struct operation *operation);

/* Warns of launches under the prefix whose host has a name other than the one that it has now. */
void running_jobs_warn_of_other_names(struct operation *operation);
