/* The hosts that are checked, with their facts. */
#pragma once

#include "config/cluster.h"
#include "model/facts.h"
#include "model/findings.h"

/* A rank's variables, from the login, the cluster file and nccl.conf, are the facts "env/NAME". */
struct checked_host {
    const char *name;
    const struct host *host;
    const struct facts *facts;
    const char *interface; /* chosen for MPI and NCCL's sockets; NULL if none could be */
    const char *address;   /* the one of that interface that was tested, or NULL */
};

struct check {
    const struct cluster *cluster;
    const struct checked_host *hosts; /* those that answered, in rank order */
    size_t host_count;
    struct findings *findings;
    bool wants_whole_hosts; /* a lost GPU or NVLink is an error, whatever the runs need */
};
