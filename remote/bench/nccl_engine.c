/* The NCCL backend: a rank on each of the process's GPUs. It has no device code of its own. */
#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"
#include "gpu_libraries.h"
#include "group.h"

#define FIRST_MINOR_WITH_AVG_AND_BFLOAT16 10

/* By number, because headers before 2.10 lack the names. */
#define NCCL_BFLOAT16 ((ncclDataType_t)9)
#define NCCL_AVG ((ncclRedOp_t)4)

struct nccl_rank {
    int rank;
    ncclComm_t communicator;
    CUstream stream;
};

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

/* Queues one rank's part. The caller has an NCCL group open. */
static ncclResult_t nccl_collective_queue(const struct nccl_api *nccl, const struct nccl_rank *self,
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

static int gpu_describe(const struct cuda_api *cuda, int index, CUdevice *handle,
                        struct device *device, struct error *error)
{
    CUuuid uuid = {0};
    CUresult result = cuda->device_get(handle, index);
    if (result == CUDA_SUCCESS)
        result = cuda->device_name(device->name, sizeof(device->name), *handle);
    if (result == CUDA_SUCCESS)
        result = cuda->device_bus_id(device->bus_id, sizeof(device->bus_id), *handle);
    if (result == CUDA_SUCCESS)
        result = cuda->device_uuid(&uuid, *handle);
    if (cuda_check(cuda, result, "identify a GPU", error) < 0)
        return -1;

    /* As nccl-tests shows it: lower case, without the PCI function. */
    device->bus_id[strcspn(device->bus_id, ".")] = '\0';
    for (char *at = device->bus_id; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    device->index = index;
    device->memory_id = identity_add(0, &uuid, sizeof(uuid));
    return 0;
}

/*
 * Processes share out GPUs only with those that have the same view. One that CUDA_VISIBLE_DEVICES
 * or a container gives its own GPUs is alone in its view, and so is one that NCCL_HOSTID makes a
 * host of its own.
 */
static int identify_view(const struct cuda_api *cuda, int *visible, uint64_t *view,
                         struct error *error)
{
    if (cuda_check(cuda, cuda->device_count(visible), "count the GPUs", error) < 0)
        return -1;
    const char *host_id = getenv("NCCL_HOSTID");
    *view = host_id ? identity_add(0, host_id, strlen(host_id)) : 0;
    for (int index = 0; index < *visible; index++) {
        CUdevice handle = 0;
        struct device device = {0};
        if (gpu_describe(cuda, index, &handle, &device, error) < 0)
            return -1;
        *view = identity_add(*view, &device.memory_id, sizeof(device.memory_id));
    }
    return 0;
}

/* The first of this process's GPUs. All of `job` call it, and it may fail on only some. */
static int gpu_choose_first(const struct cuda_api *cuda, MPI_Comm job, int gpus, int *first,
                            struct error *error)
{
    int visible = 0;
    uint64_t view = 0;
    int status = identify_view(cuda, &visible, &view, error);

    MPI_Comm local;
    MPI_Comm_split_type(job, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
    AUTO_FREE uint64_t *views = group_gather(local, &view, sizeof(view));
    int sharers = 0;
    for (int process = 0; process < group_size(local); process++) {
        if (process == group_process(local))
            *first = sharers * gpus;
        sharers += views[process] == view;
    }
    MPI_Comm_free(&local);

    if (status == 0 && sharers * gpus > visible)
        return error_set(error,
                         "%d GPUs are needed (%d process%s with -g %d) but CUDA shows %d; start "
                         "fewer ranks on this host, or check CUDA_VISIBLE_DEVICES",
                         sharers * gpus, sharers, sharers == 1 ? "" : "es", gpus, visible);
    return status;
}

struct gpu {
    CUdevice handle;
    CUcontext context;
    struct nccl_rank member; /* its stream orders the copies too */
    void *pinned;
};

struct nccl_engine {
    struct engine engine;
    struct cuda_api cuda;
    struct nccl_api nccl;
    struct gpu gpus[];
};

static struct nccl_engine *nccl_of(struct engine *engine)
{
    return (struct nccl_engine *)engine;
}

static CUdeviceptr device_address(const char *memory)
{
    return (CUdeviceptr)(uintptr_t)memory;
}

static int select_gpu(struct nccl_engine *self, int slot, struct error *error)
{
    return cuda_check(&self->cuda, self->cuda.context_select(self->gpus[slot].context),
                      "switch to a GPU", error);
}

static int free_memory(struct engine *engine, int slot, size_t *bytes, struct error *error)
{
    struct nccl_engine *self = nccl_of(engine);
    size_t total = 0;
    if (select_gpu(self, slot, error) < 0)
        return -1;
    return cuda_check(&self->cuda, self->cuda.memory_info(bytes, &total),
                      "read the GPU's free memory", error);
}

static int allocate(struct engine *engine, int slot, size_t bytes, char **memory,
                    struct error *error)
{
    struct nccl_engine *self = nccl_of(engine);
    CUdeviceptr address = 0;
    if (select_gpu(self, slot, error) < 0 ||
        cuda_check(&self->cuda, self->cuda.allocate(&address, bytes), "get GPU memory", error) < 0)
        return -1;
    *memory = (char *)(uintptr_t)address;
    return 0;
}

static int copy_memory(struct engine *engine, int slot, char *target, const char *source,
                       size_t bytes, struct error *error)
{
    struct nccl_engine *self = nccl_of(engine);
    if (select_gpu(self, slot, error) < 0)
        return -1;
    CUresult result = self->cuda.copy_within(device_address(target), device_address(source), bytes,
                                             self->gpus[slot].member.stream);
    return cuda_check(&self->cuda, result, "copy within the GPU", error);
}

static int check_network(struct nccl_engine *self, struct error *error)
{
    for (int slot = 0; slot < self->engine.slots; slot++) {
        ncclResult_t state = ncclSuccess;
        ncclResult_t result = self->nccl.async_error(self->gpus[slot].member.communicator, &state);
        if (nccl_check(&self->nccl, result == ncclSuccess ? state : result, "finish", error) < 0)
            return -1;
    }
    return 0;
}

/* Polls, because a kernel whose peer is gone never ends and only NCCL can tell. */
static int wait_for_gpu(struct nccl_engine *self, int slot, struct error *error)
{
    if (select_gpu(self, slot, error) < 0)
        return -1;
    CUresult result;
    while ((result = self->cuda.stream_query(self->gpus[slot].member.stream)) ==
           CUDA_ERROR_NOT_READY) {
        if (check_network(self, error) < 0)
            return -1;
        sched_yield();
    }
    return cuda_check(&self->cuda, result, "finish the GPU's work", error);
}

static int write_memory(struct engine *engine, int slot, char *target, const char *data,
                        size_t bytes, struct error *error)
{
    struct nccl_engine *self = nccl_of(engine);
    if (select_gpu(self, slot, error) < 0)
        return -1;
    CUresult result =
        self->cuda.copy_in(device_address(target), data, bytes, self->gpus[slot].member.stream);
    if (cuda_check(&self->cuda, result, "copy to the GPU", error) < 0)
        return -1;
    return wait_for_gpu(self, slot, error); /* the caller may free `data` next */
}

static const char *read_memory(struct engine *engine, int slot, const char *source, size_t bytes,
                               struct error *error)
{
    struct nccl_engine *self = nccl_of(engine);
    struct gpu *gpu = &self->gpus[slot];
    if (select_gpu(self, slot, error) < 0)
        return NULL;
    CUresult result =
        self->cuda.copy_out(gpu->pinned, device_address(source), bytes, gpu->member.stream);
    if (cuda_check(&self->cuda, result, "copy from the GPU", error) < 0 ||
        wait_for_gpu(self, slot, error) < 0)
        return NULL;
    return gpu->pinned;
}

static int connect_group(struct engine *engine, MPI_Comm group, struct error *error)
{
    struct nccl_engine *self = nccl_of(engine);
    const struct nccl_api *nccl = &self->nccl;
    ncclUniqueId id = {0};
    if (group_process(group) == 0 && nccl_check(nccl, nccl->unique_id(&id), "start", error) < 0)
        return -1;
    MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, group);

    int ranks = group_size(group) * engine->slots;
    ncclResult_t result = nccl->group_start();
    for (int slot = 0; slot < engine->slots && result == ncclSuccess; slot++) {
        struct nccl_rank *member = &self->gpus[slot].member;
        member->rank = group_process(group) * engine->slots + slot;
        if (select_gpu(self, slot, error) < 0)
            return -1;
        result = nccl->join(&member->communicator, ranks, id, member->rank);
    }
    if (result == ncclSuccess)
        result = nccl->group_end();
    return nccl_check(nccl, result, "connect the ranks", error);
}

static void disconnect(struct engine *engine)
{
    struct nccl_engine *self = nccl_of(engine);
    for (int slot = 0; slot < engine->slots; slot++) {
        self->nccl.leave(self->gpus[slot].member.communicator);
        self->gpus[slot].member.communicator = NULL;
    }
}

static int start(struct engine *engine, const struct shape *shape, const struct buffers *buffers,
                 struct error *error)
{
    struct nccl_engine *self = nccl_of(engine);
    const struct nccl_api *nccl = &self->nccl;
    ncclResult_t result = nccl->group_start();
    for (int slot = 0; slot < engine->slots && result == ncclSuccess; slot++)
        result = nccl_collective_queue(nccl, &self->gpus[slot].member, shape, buffers[slot]);
    if (result == ncclSuccess)
        result = nccl->group_end();
    return nccl_check(nccl, result, "launch", error);
}

static int wait_for_calls(struct engine *engine, struct error *error)
{
    for (int slot = 0; slot < engine->slots; slot++)
        if (wait_for_gpu(nccl_of(engine), slot, error) < 0)
            return -1;
    return 0;
}

static void close_engine(struct engine *engine)
{
    struct nccl_engine *self = nccl_of(engine);
    const struct cuda_api *cuda = &self->cuda;
    for (int slot = 0; slot < engine->slots && self->gpus[slot].context; slot++) {
        struct gpu *gpu = &self->gpus[slot];
        cuda->context_select(gpu->context);
        cuda->release(device_address(engine->memory[slot].send));
        cuda->release(device_address(engine->memory[slot].receive));
        if (gpu->pinned)
            cuda->release_pinned(gpu->pinned);
        if (gpu->member.stream)
            cuda->stream_destroy(gpu->member.stream);
        cuda->context_release(gpu->handle);
    }
}

static int load_libraries(struct nccl_engine *self, struct error *error)
{
    struct nccl_version version;
    if (cuda_load(&self->cuda, error) < 0 || nccl_load(&self->nccl, &version, error) < 0)
        return -1;
    snprintf(self->engine.library, sizeof(self->engine.library), "NCCL %d.%d.%d", version.major,
             version.minor, version.patch);
    self->engine.is_old_library =
        version.major == 2 && version.minor < FIRST_MINOR_WITH_AVG_AND_BFLOAT16;
    return 0;
}

/* The primary context, because NCCL's CUDA runtime uses that one. */
static int open_gpu(struct nccl_engine *self, int slot, int index, struct error *error)
{
    const struct cuda_api *cuda = &self->cuda;
    struct gpu *gpu = &self->gpus[slot];
    if (gpu_describe(cuda, index, &gpu->handle, &self->engine.devices[slot], error) < 0)
        return -1;
    CUresult result = cuda->context_retain(&gpu->context, gpu->handle);
    if (result == CUDA_SUCCESS)
        result = cuda->context_select(gpu->context);
    if (result == CUDA_SUCCESS)
        result = cuda->stream_create(&gpu->member.stream, CU_STREAM_NON_BLOCKING);
    if (result == CUDA_SUCCESS)
        result = cuda->allocate_pinned(&gpu->pinned, ENGINE_READ_LIMIT);
    if (cuda_check(cuda, result, "use it", error) < 0)
        return error_set(error, "GPU %d: %s", index, error->text);
    return 0;
}

static int open_gpus(struct nccl_engine *self, MPI_Comm job, struct error *error)
{
    int first = 0;
    if (gpu_choose_first(&self->cuda, job, self->engine.slots, &first, error) < 0)
        return -1;
    for (int slot = 0; slot < self->engine.slots; slot++)
        if (open_gpu(self, slot, first + slot, error) < 0)
            return -1;
    return 0;
}

struct engine *nccl_engine_open(int gpus, MPI_Comm job, struct error *error)
{
    static const struct engine_operations operations = {
        .free_memory = free_memory,
        .allocate = allocate,
        .write = write_memory,
        .copy = copy_memory,
        .read = read_memory,
        .connect = connect_group,
        .disconnect = disconnect,
        .start = start,
        .wait = wait_for_calls,
        .close = close_engine,
    };
    struct nccl_engine *self = xcalloc(1, sizeof(*self) + (size_t)gpus * sizeof(*self->gpus));
    engine_initialize(&self->engine, &operations, gpus);
    if (group_agree(job, load_libraries(self, error), error) < 0 ||
        group_agree(job, open_gpus(self, job, error), error) < 0) {
        engine_close(&self->engine);
        return NULL;
    }
    return &self->engine;
}
