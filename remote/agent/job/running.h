/*
 * The launches, and the execs that last, under a prefix. Each host's share of one has a record in
 * PREFIX/running, which its supervisor keeps locked and keeps touching. The lock tells readers on
 * the same kernel whether it lives, in a container or not. The touching tells hosts that share the
 * folder.
 */
#pragma once

#include "../support/task.h"

#define RUNNING_FOLDER "running"

struct running_job {
    char *id;
    char *host;    /* one of its hosts, as its cluster file names it */
    char *command; /* with who started it; "" if the disk had no room for it */
};

struct running_jobs {
    struct running_job *items;
    size_t count;
};

enum running_scope {
    RUNNING_ON_THIS_HOST,
    RUNNING_UNDER_PREFIX, /* also on the hosts that share it */
};

/*
 * Lists each job once, and removes the records of dead ones. Takes a second for a job on another
 * host, and 15 s after a host has crashed under one. After a failure, assume that jobs run.
 */
int running_jobs_list(const struct site *site, enum running_scope scope, struct running_jobs *jobs,
                      struct error *error);
void running_jobs_release(struct running_jobs *jobs);

struct running_record {
    char *path; /* NULL: there is none */
    int fd;
};

/* Makes no record where the prefix is not ours. */
int running_record_make(const struct site *site, const char *id, const char *command,
                        struct running_record *record, struct error *error);

/* Starts the thread that touches it, so call this after the last fork. */
void running_record_keep_fresh(struct running_record *record);

/* For a process that is about to exit. */
void running_record_remove(const struct running_record *record);
