/* What a user's job has beyond a test of ours: keepers on its hosts, and a trainer's variables. */
#pragma once

#include "job/job.h"
#include "job/record.h"

#define ARTIFACTS_VARIABLE "NCCL_ORCHESTRATE_ARTIFACTS"

struct launch {
    const char *name; /* these two may be NULL */
    const char *folder;
    bool each_host; /* then the job's `slots` are all 1 */
    bool detaches;
    bool labels_lines;
    struct job_record record; /* opened by launch_open_record, and filled while the job runs */
    bool was_detached;        /* after job_stop */
};

/* The job must have its hosts, words and id. `started` is taken over. */
void launch_open_record(const struct job *job, const char *holder, json_t *started);

/*
 * Where a path of the user's is on a host: in the artifact that it starts with, if it is relative
 * and does, and else from the home.
 */
NEVER_NULL char *launch_path(const struct cluster *cluster, const struct node *node,
                             const char *path);

/* Warns where [mpi] args would leave a rank's data loader no processor. */
void launch_check_binding(const struct cluster *cluster, struct findings *findings);

/* Appends `lines` with "[HOST:RANK] " before each. `is_mid_line` carries over between calls. */
void label_lines(struct buffer *out, const char *host, uint32_t rank, struct span lines,
                 bool *is_mid_line);
