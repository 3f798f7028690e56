/* The NCCL backend: a rank on each of the process's GPUs. It has no device code of its own. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"
#include "gpu_choice.h"
#include "group.h"
#include "nccl_collectives.h"

#define FIRST_MINOR_WITH_AVG_AND_BFLOAT16 10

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
