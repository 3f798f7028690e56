/*
 * What a backend provides: memory for each of this process's ranks, and collectives on it.
 *
 * An engine is opened and given its memory once, for the whole job. It can then be connected to
 * one group of processes after another. A `slot` numbers a rank within its process.
 */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "options.h"
#include "shape.h"

#define ENGINE_READ_LIMIT ((size_t)8 << 20)

/* Where a rank runs. It holds no pointer, so it is sent between processes as bytes. */
struct device {
    char host[65];
    char name[96];
    char bus_id[16]; /* empty for host memory */
    int index;
    int pid;
    uint64_t memory_id; /* equal for ranks that draw on the same memory */
};

struct engine;

struct engine_operations {
    int (*free_memory)(struct engine *engine, int slot, size_t *bytes, struct error *error);
    int (*allocate)(struct engine *engine, int slot, size_t bytes, char **memory,
                    struct error *error);

    /* These three take effect in order with the collectives. */
    int (*write)(struct engine *engine, int slot, char *target, const char *data, size_t bytes,
                 struct error *error);
    int (*copy)(struct engine *engine, int slot, char *target, const char *source, size_t bytes,
                struct error *error);
    /* At most ENGINE_READ_LIMIT bytes, which stay readable until the next operation. */
    const char *(*read)(struct engine *engine, int slot, const char *source, size_t bytes,
                        struct error *error);

    int (*connect)(struct engine *engine, MPI_Comm group, struct error *error);
    void (*disconnect)(struct engine *engine);

    /* Starts one collective, with `buffers` for each slot. */
    int (*start)(struct engine *engine, const struct shape *shape, const struct buffers *buffers,
                 struct error *error);
    int (*wait)(struct engine *engine, struct error *error);

    /* Optional. `prime` runs just before the clock starts, and `fence` just inside both ends. */
    void (*prime)(struct engine *engine);
    void (*fence)(struct engine *engine);

    void (*close)(struct engine *engine);
};

struct engine {
    const struct engine_operations *operations;
    char library[64];
    bool is_old_library;            /* without avg and bfloat16 */
    double shortest_timing_seconds; /* a shorter one is repeated with more calls */
    int slots;
    struct device *devices; /* for each slot, like `memory` */
    struct buffers *memory;
    size_t capacity; /* of each buffer */
};

/*
 * All of `job` call it. Finds the greatest buffer size for which every rank has room. A
 * process without room for `needed` bytes fails alone.
 */
int engine_memory_limit(struct engine *engine, MPI_Comm job, size_t needed, size_t *limit,
                        struct error *error);

int engine_allocate(struct engine *engine, size_t capacity, struct error *error);
void engine_close(struct engine *engine);

/* For the backends. */
void engine_initialize(struct engine *engine, const struct engine_operations *operations,
                       int slots);
struct engine *host_engine_open(void);
struct engine *nccl_engine_open(int gpus, MPI_Comm job, struct error *error);
