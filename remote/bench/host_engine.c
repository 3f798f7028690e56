/* The host backend: one rank in each process, on CPU memory, through MPI. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "engine.h"
#include "group.h"
#include "host_collectives.h"

/*
 * A rate limiter saves up credit while its link idles, which would carry small sizes for free. The
 * primer spends the credit, and what builds up again before the clock starts is lost in the length
 * of the timing.
 */
#define PRIMER_BYTES ((size_t)512 << 10)
#define SHORTEST_TIMING_SECONDS 0.04

#define SYSTEM_FILE_LIMIT ((size_t)64 << 10)

struct host_engine {
    struct engine engine;
    struct pipeline pipeline;
    char primer[2][PRIMER_BYTES];
};

static struct host_engine *host_of(struct engine *engine)
{
    return (struct host_engine *)engine;
}

/* The number after `label` in a file, or 0. */
static size_t read_number(const char *path, const char *label)
{
    AUTO(buffer) contents = {0};
    struct error ignored;
    const char *found = NULL;
    if (file_read(path, SYSTEM_FILE_LIMIT, &contents, &ignored) == 0)
        found = strstr(buffer_text(&contents), label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static int free_memory(UNUSED struct engine *engine, UNUSED int slot, size_t *bytes,
                       struct error *error)
{
    static const char *const container_limits[] = {"/sys/fs/cgroup/memory.max",
                                                   "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    size_t available = read_number("/proc/meminfo", "MemAvailable:") * 1024;
    if (!available)
        return error_set(error, "cannot read MemAvailable from /proc/meminfo");
    for (size_t i = 0; i < COUNT_OF(container_limits); i++) {
        size_t limit = read_number(container_limits[i], "");
        if (limit && limit < available)
            available = limit;
    }
    /* Running out would have the kernel kill someone, so leave the host plenty. */
    *bytes = available / 2;
    return 0;
}

static int allocate(UNUSED struct engine *engine, UNUSED int slot, size_t bytes, char **memory,
                    struct error *error)
{
    *memory = malloc(bytes);
    if (!*memory)
        return error_errno(error, "malloc");
    /* Takes the page faults now. A compiler would turn malloc and memset into a lazy calloc. */
    explicit_bzero(*memory, bytes);
    return 0;
}

static int copy(UNUSED struct engine *engine, UNUSED int slot, char *target, const char *source,
                size_t bytes, UNUSED struct error *error)
{
    memcpy(target, source, bytes);
    return 0;
}

static const char *read_memory(UNUSED struct engine *engine, UNUSED int slot, const char *source,
                               UNUSED size_t bytes, UNUSED struct error *error)
{
    return source;
}

static int connect_group(struct engine *engine, MPI_Comm group, UNUSED struct error *error)
{
    struct pipeline *pipeline = &host_of(engine)->pipeline;
    pipeline->group = group;
    pipeline->rank = group_process(group);
    return 0;
}

static void disconnect(struct engine *engine)
{
    host_of(engine)->pipeline.group = MPI_COMM_NULL;
}

static int start(struct engine *engine, const struct shape *shape, const struct buffers *buffers,
                 UNUSED struct error *error)
{
    host_collective_run(&host_of(engine)->pipeline, shape, *buffers);
    return 0;
}

static int wait_for_calls(UNUSED struct engine *engine, UNUSED struct error *error)
{
    return 0;
}

static void prime(struct engine *engine)
{
    struct host_engine *host = host_of(engine);
    struct shape shape = {
        .collective = COLLECTIVE_SENDRECV,
        .datatype = DATATYPE_UINT8,
        .ranks = group_size(host->pipeline.group),
        .count = PRIMER_BYTES,
    };
    host_collective_run(&host->pipeline, &shape,
                        (struct buffers){host->primer[0], host->primer[1]});
}

/* A send returns once a socket has the data. This keeps the whole transfer on every rank's clock.
 */
static void fence(struct engine *engine)
{
    MPI_Barrier(host_of(engine)->pipeline.group);
}

static void close_engine(struct engine *engine)
{
    free(engine->memory->send);
    free(engine->memory->receive);
}

/* Containers on one machine have their own names, but one kernel and its memory. */
static uint64_t machine_identity(void)
{
    AUTO(buffer) text = {0};
    struct error ignored;
    if (file_read("/proc/sys/kernel/random/boot_id", SYSTEM_FILE_LIMIT, &text, &ignored) < 0)
        buffer_append_text(&text, host_name());
    return identity_add(0, text.data, text.size);
}

struct engine *host_engine_open(void)
{
    static const struct engine_operations operations = {
        .free_memory = free_memory,
        .allocate = allocate,
        .write = copy,
        .copy = copy,
        .read = read_memory,
        .connect = connect_group,
        .disconnect = disconnect,
        .start = start,
        .wait = wait_for_calls,
        .prime = prime,
        .fence = fence,
        .close = close_engine,
    };
    struct engine *engine = xcalloc(1, sizeof(struct host_engine));
    engine_initialize(engine, &operations, 1);
    engine->shortest_timing_seconds = SHORTEST_TIMING_SECONDS;
    snprintf(engine->devices->name, sizeof(engine->devices->name), "host memory");
    engine->devices->memory_id = machine_identity();

    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    snprintf(engine->library, sizeof(engine->library), "%.*s", (int)strcspn(version, ",\n"),
             version);
    return engine;
}
