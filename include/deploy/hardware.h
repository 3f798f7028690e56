/* The steps that concern GPUs and RDMA. Each follows survey_hosts. */
#pragma once

#include "deploy/operation.h"

enum probe_depth {
    PROBE_ASK,      /* what NVML and the driver say; it makes no CUDA context */
    PROBE_EXERCISE, /* and a one-rank communicator with a checked all-reduce on each GPU */
};

/* Adds nccl-probe's facts on the hosts that have GPUs. It asks once, and leaves no file. */
void probe_gpus(struct operation *operation, enum probe_depth depth);

/* Says which HCAs and GID index were planned. */
void rdma_announce(struct operation *operation);
