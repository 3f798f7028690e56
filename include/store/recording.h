/* What `info --record` saves and `check --replay` checks: the hosts' facts, with no secret. */
#pragma once

#include "model/check.h"
#include "model/host_plan.h"

/* Refuses a path that cannot be written, or where something else than a recording would be lost. */
int recording_check_path(const char *path, struct error *error);

/* `hosts` are those of the cluster's selected hosts that answered. */
int recording_save(const char *path, const struct cluster *cluster,
                   const struct checked_host *hosts, size_t count, struct error *error);

struct recorded_host {
    char *name;
    struct facts facts;    /* without a hostname if it did not answer */
    struct host_plan plan; /* its network and Open MPI, which only the hosts could tell */
};

struct recording {
    struct cluster *cluster; /* as much of the cluster file as the rules read */
    struct recorded_host *hosts;
    size_t host_count;
};

/* The caller releases `recording`, also after a failure. */
int recording_load(const char *path, struct recording *recording, struct error *error);
void recording_release(struct recording *recording);
