/*
 * With pretend_gpu.c, a NCCL for groups within a job, on the GPUs of tests/cluster/gpus.bash. Its
 * all_reduce moves 1 MB/s in the time of tune's pretend_clock.c.
 *
 *   PRETEND_SLOW_RAIL    the GPU that halves that in a group of several hosts
 *   PRETEND_COUNTER      a file in which that GPU then counts 42 errors
 *   PRETEND_SWITCH       a number; a group whose members differ in it gets half as well
 *   PRETEND_FAULT        crash, freeze, wrong, full, or an error in joining other hosts
 *   PRETEND_LAST_ERROR   what NCCL adds to that error
 */
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/memory.h"

/* These functions are found with dlsym, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    TAG = 77,
    RANK_LIMIT = 64,
    NANOSECONDS_A_BYTE = 1000,
    NCCL_SYSTEM_ERROR = 2,
};

struct unique_id {
    int root;
    char rest[124];
};

int plain_ncclCommInitRank(void *communicator, int ranks, struct unique_id id, int rank);
int plain_ncclAllReduce(const float *send, float *receive, size_t count, int datatype,
                        int reduction, void *communicator, void *stream);

static MPI_Comm group;
static int slowness;

static int is_set_to(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && value && strcmp(text, value) == 0;
}

int cuDeviceGetPCIBusId(char *bus_id, int size, int device)
{
    return snprintf(bus_id, (size_t)size, "0000:%d3:00.0", device + 1) < 0;
}

int cuDeviceGetUuid(char uuid[16], int device)
{
    uuid[15] = (char)device;
    return gethostname(uuid, 15);
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    *total_bytes = (size_t)400 << 20;
    *free_bytes = is_set_to("PRETEND_FAULT", "full") ? *total_bytes / 20 : *total_bytes;
    return 0;
}

/* nccl-probe is alone, and has no MPI. */
static int is_in_job(void)
{
    int has_begun = 0;
    MPI_Initialized(&has_begun);
    return has_begun;
}

int ncclGetUniqueId(struct unique_id *id)
{
    return is_in_job() ? MPI_Comm_rank(MPI_COMM_WORLD, &id->root) : 0;
}

static void join(int ranks, int root, int rank)
{
    int members[RANK_LIMIT] = {root};
    if (rank) {
        MPI_Send(&rank, 1, MPI_INT, root, TAG, MPI_COMM_WORLD);
        MPI_Recv(members, ranks, MPI_INT, root, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int i = 1, theirs = 0; i < ranks && !rank; i++) {
        MPI_Status status;
        MPI_Recv(&theirs, 1, MPI_INT, MPI_ANY_SOURCE, TAG, MPI_COMM_WORLD, &status);
        members[theirs] = status.MPI_SOURCE;
    }
    for (int i = 1; i < ranks && !rank; i++)
        MPI_Send(members, ranks, MPI_INT, members[i], TAG, MPI_COMM_WORLD);
    MPI_Group world;
    MPI_Group chosen;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, ranks, members, &chosen);
    MPI_Comm_create_group(MPI_COMM_WORLD, chosen, TAG, &group);
}

static void count_errors(void)
{
    const char *path = getenv("PRETEND_COUNTER");
    FILE *file = path ? fopen(path, "we") : NULL;
    if (file) {
        fputs("42\n", file);
        fclose(file);
    }
}

int ncclCommInitRank(void *communicator, int ranks, struct unique_id id, int rank)
{
    if (!is_in_job())
        return plain_ncclCommInitRank(communicator, ranks, id, rank);
    join(ranks, id.root, rank);
    MPI_Comm local;
    int neighbours = 0;
    MPI_Comm_split_type(group, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
    MPI_Comm_size(local, &neighbours);
    int is_slow =
        neighbours < ranks && is_set_to("PRETEND_SLOW_RAIL", getenv("OMPI_COMM_WORLD_LOCAL_RANK"));
    if (is_slow)
        count_errors();
    const char *text = getenv("PRETEND_SWITCH");
    long own_switch = text ? strtol(text, NULL, 10) : 0;
    long first_switch = own_switch;
    MPI_Bcast(&first_switch, 1, MPI_LONG, 0, group);
    is_slow |= own_switch != first_switch;
    MPI_Allreduce(&is_slow, &slowness, 1, MPI_INT, MPI_MAX, group);
    if (is_set_to("PRETEND_FAULT", "crash"))
        raise(SIGKILL);
    if (is_set_to("PRETEND_FAULT", "freeze"))
        raise(SIGSTOP);
    if (is_set_to("PRETEND_FAULT", "error") && neighbours < ranks)
        return NCCL_SYSTEM_ERROR;
    return plain_ncclCommInitRank(communicator, ranks, id, rank);
}

int ncclAllReduce(const float *send, float *receive, size_t count, int datatype, int reduction,
                  void *communicator, void *stream)
{
    if (is_in_job())
        return plain_ncclAllReduce(send, receive, count, datatype, reduction, communicator, stream);
    memmove(receive, send, count * sizeof(*send));
    return 0;
}

const char *ncclGetLastError(UNUSED void *communicator)
{
    const char *text = getenv("PRETEND_LAST_ERROR");
    return text ? text : "";
}

int fabric_all_reduce(const void *send, void *receive, int count, MPI_Datatype datatype, MPI_Op op,
                      UNUSED MPI_Comm world)
{
    void (*advance)(int64_t) = (void (*)(int64_t))dlsym(RTLD_DEFAULT, "pretend_clock_advance");
    int ranks = 0;
    MPI_Comm_size(group, &ranks);
    int64_t bytes = (int64_t)sizeof(float) * count * 2 * (ranks - 1) / ranks;
    if (advance)
        advance(bytes * NANOSECONDS_A_BYTE * (1 + slowness));
    if (count && is_set_to("PRETEND_FAULT", "wrong"))
        *(float *)receive += 1;
    return count ? MPI_Allreduce(send, receive, count, datatype, op, group) : 0;
}
