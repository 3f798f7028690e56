#include "nccl_collectives.h"

/* By number, because headers before 2.10 lack the names. */
#define NCCL_BFLOAT16 ((ncclDataType_t)9)
#define NCCL_AVG ((ncclRedOp_t)4)

static const ncclDataType_t datatypes[] = {
    [DATATYPE_INT8] = ncclInt8,      [DATATYPE_UINT8] = ncclUint8,
    [DATATYPE_INT32] = ncclInt32,    [DATATYPE_UINT32] = ncclUint32,
    [DATATYPE_INT64] = ncclInt64,    [DATATYPE_UINT64] = ncclUint64,
    [DATATYPE_HALF] = ncclFloat16,   [DATATYPE_FLOAT] = ncclFloat32,
    [DATATYPE_DOUBLE] = ncclFloat64, [DATATYPE_BFLOAT16] = NCCL_BFLOAT16,
};

static const ncclRedOp_t reductions[] = {
    [REDUCTION_SUM] = ncclSum, [REDUCTION_PROD] = ncclProd, [REDUCTION_MAX] = ncclMax,
    [REDUCTION_MIN] = ncclMin, [REDUCTION_AVG] = NCCL_AVG,
};

static ncclResult_t exchange(const struct nccl_api *nccl, const struct nccl_rank *self,
                             const struct shape *shape, struct buffers blocks, int to, int from)
{
    ncclDataType_t datatype = datatypes[shape->datatype];
    ncclResult_t result =
        nccl->send(blocks.send, shape->count, datatype, to, self->communicator, self->stream);
    if (result != ncclSuccess)
        return result;
    return nccl->receive(blocks.receive, shape->count, datatype, from, self->communicator,
                         self->stream);
}

static ncclResult_t alltoall(const struct nccl_api *nccl, const struct nccl_rank *self,
                             const struct shape *shape, struct buffers buffers)
{
    ncclResult_t result = ncclSuccess;
    for (int peer = 0; peer < shape->ranks && result == ncclSuccess; peer++) {
        size_t offset = (size_t)peer * shape_block_bytes(shape);
        struct buffers blocks = {buffers.send + offset, buffers.receive + offset};
        result = exchange(nccl, self, shape, blocks, peer, peer);
    }
    return result;
}

ncclResult_t nccl_collective_queue(const struct nccl_api *nccl, const struct nccl_rank *self,
                                   const struct shape *shape, struct buffers buffers)
{
    ncclDataType_t datatype = datatypes[shape->datatype];
    ncclRedOp_t reduction = reductions[shape->reduction];
    switch (shape->collective) {
    case COLLECTIVE_ALL_REDUCE:
        return nccl->all_reduce(buffers.send, buffers.receive, shape->count, datatype, reduction,
                                self->communicator, self->stream);
    case COLLECTIVE_ALL_GATHER:
        return nccl->all_gather(buffers.send, buffers.receive, shape->count, datatype,
                                self->communicator, self->stream);
    case COLLECTIVE_REDUCE_SCATTER:
        return nccl->reduce_scatter(buffers.send, buffers.receive, shape->count, datatype,
                                    reduction, self->communicator, self->stream);
    case COLLECTIVE_BROADCAST:
        return nccl->broadcast(buffers.send, buffers.receive, shape->count, datatype, shape->root,
                               self->communicator, self->stream);
    case COLLECTIVE_REDUCE:
        return nccl->reduce(buffers.send, buffers.receive, shape->count, datatype, reduction,
                            shape->root, self->communicator, self->stream);
    case COLLECTIVE_ALLTOALL:
        return alltoall(nccl, self, shape, buffers);
    default:
        return exchange(nccl, self, shape, buffers, (self->rank + 1) % shape->ranks,
                        (self->rank + shape->ranks - 1) % shape->ranks);
    }
}
