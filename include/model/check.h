/* The pre-flight rules: from the hosts' facts to findings. */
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
};

struct check {
    const struct cluster *cluster;
    const struct checked_host *hosts; /* those that answered, in rank order */
    size_t host_count;
    struct findings *findings;
};

/* Interfaces, NCCL's libraries, the system, nccl.conf, variables and [mpi] args. */
void check_hosts(const struct check *check);

/* Reads the facts "program/N/...", where N is the run's position. */
void check_programs(const struct check *check);

void check_gpus(const struct check *check);
void check_rdma(const struct check *check);
void check_drift(const struct check *check);

/* Whether NCCL would carry this host's traffic to other hosts over RDMA. */
bool host_uses_rdma(const struct facts *facts);

/* Whether NCCL, by the fact "nccl/version", is known and at least this version. */
bool nccl_is_at_least(const struct facts *facts, int major, int minor, int patch);
