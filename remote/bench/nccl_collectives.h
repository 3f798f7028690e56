/* The collectives as NCCL calls. */
#pragma once

#include "gpu_libraries.h"
#include "shape.h"

struct nccl_rank {
    int rank;
    ncclComm_t communicator;
    CUstream stream;
};

/* Queues one rank's part. The caller has an NCCL group open. */
ncclResult_t nccl_collective_queue(const struct nccl_api *nccl, const struct nccl_rank *self,
                                   const struct shape *shape, struct buffers buffers);
