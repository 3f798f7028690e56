/* The pre-flight rules: from the hosts' facts to findings. */
#pragma once

#include "model/check.h"

/* Interfaces, NCCL's libraries, the system, nccl.conf, variables and [mpi] args. */
void check_hosts(const struct check *check);

/* Reads the facts "program/N/...", where N is the run's position. */
void check_programs(const struct check *check);

void check_gpus(const struct check *check);
void check_before_burn_in(const struct check *check);
void check_rdma(const struct check *check);
void check_drift(const struct check *check);

/* Whether the first `needed` GPUs of a host are free; reports the others. `run` may be NULL. */
bool check_gpus_are_free(const struct check *check, size_t index, const struct run *run,
                         int needed);

/* For a host that would use TCP: "there is no RDMA device", and the like. */
NEVER_NULL char *rdma_why_unused(const struct facts *facts);

/* A network that ranks will use because a setting says so. */
struct named_network {
    char *user;                       /* "NCCL_SOCKET_IFNAME of run big" */
    const struct address **addresses; /* for each host of the check; NULL where it takes no part */
    bool is_vital;
};

/* Those that differ from the one that was chosen for MPI. */
struct named_network *named_networks(const struct check *check, size_t *count);
void named_networks_free(struct named_network *networks, size_t count);
