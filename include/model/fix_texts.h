/* Fixes that rules in several folders give. */
#pragma once

/*
 * `*` does not cover root on Debian. Where even root may not raise the limit, as in many
 * containers, PAM would refuse every login that the file applies to; so root tries it first.
 */
#define MEMLOCK_COMMAND                                                                            \
    "ulimit -l unlimited && mkdir -p /etc/security/limits.d && "                                   \
    "printf \"\\n%s - memlock unlimited\\n\" \"*\" root "                                          \
    ">>/etc/security/limits.d/99-nccl-memlock.conf"

#define WRONG_RESULTS_FIX                                                                          \
    "do not train on these hosts; look for GPU or memory errors (`nvidia-smi -q`, `sudo dmesg`) "  \
    "and take out any forced NCCL_PROTO"

#define SLOW_TABLE_FIX "find the slow host with `nccl-orchestrate CLUSTER.ini isolate`"

#define MPI_NOT_LINKED_FIX "build nccl-tests with `make MPI=1`, against the MPI that starts it"
