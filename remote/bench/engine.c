#include "engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "group.h"

/* NCCL allocates its own buffers as it first uses each connection. */
#define RESERVE_LIMIT ((size_t)4 << 30)

void engine_initialize(struct engine *engine, const struct engine_operations *operations, int slots)
{
    engine->operations = operations;
    engine->slots = slots;
    engine->devices = xcalloc((size_t)slots, sizeof(*engine->devices));
    engine->memory = xcalloc((size_t)slots, sizeof(*engine->memory));
    for (int slot = 0; slot < slots; slot++) {
        struct device *device = &engine->devices[slot];
        snprintf(device->host, sizeof(device->host), "%s", host_name());
        device->pid = getpid();
    }
}

static int slot_limit(struct engine *engine, int slot, const struct device *all, int ranks,
                      uint64_t *limit, struct error *error)
{
    size_t free_bytes = 0;
    if (engine->operations->free_memory(engine, slot, &free_bytes, error) < 0)
        return -1;
    size_t sharers = 0;
    for (int rank = 0; rank < ranks; rank++)
        sharers += all[rank].memory_id == engine->devices[slot].memory_id;
    size_t share = sharers > 1 ? free_bytes / sharers : free_bytes;
    size_t reserve = share / 4 < RESERVE_LIMIT ? share / 4 : RESERVE_LIMIT;
    *limit = (share - reserve) / 2;
    return 0;
}

int engine_memory_limit(struct engine *engine, MPI_Comm job, size_t needed, size_t *limit,
                        struct error *error)
{
    int ranks = group_size(job) * engine->slots;
    AUTO_FREE struct device *all =
        group_gather(job, engine->devices, (size_t)engine->slots * sizeof(*engine->devices));
    uint64_t smallest = UINT64_MAX;
    for (int slot = 0; slot < engine->slots; slot++) {
        uint64_t own = 0;
        if (slot_limit(engine, slot, all, ranks, &own, error) < 0)
            return -1;
        smallest = own < smallest ? own : smallest;
    }
    if (smallest < needed)
        return error_set(error,
                         "its GPU has no room for two buffers of %zu MiB; end what else runs there",
                         needed >> 20);
    MPI_Allreduce(MPI_IN_PLACE, &smallest, 1, MPI_UINT64_T, MPI_MIN, job);
    if (smallest == 0)
        return error_set(error, "a rank has no free memory for its buffers");
    *limit = smallest;
    return 0;
}

int engine_allocate(struct engine *engine, size_t capacity, struct error *error)
{
    size_t bytes = capacity ? capacity : 1;
    for (int slot = 0; slot < engine->slots; slot++) {
        struct buffers *memory = &engine->memory[slot];
        if (engine->operations->allocate(engine, slot, bytes, &memory->send, error) < 0 ||
            engine->operations->allocate(engine, slot, bytes, &memory->receive, error) < 0)
            return error_set(error, "cannot allocate two buffers of %zu bytes; lower -e: %s", bytes,
                             error->text);
    }
    engine->capacity = capacity;
    return 0;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    engine->operations->close(engine);
    free(engine->devices);
    free(engine->memory);
    free(engine);
}
