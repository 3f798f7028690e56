/* What carries a job's data, and whether the samples can see it move. */
#include "live.h"

/* A rank that has not come as far as the others lacks theirs. */
enum comm_library library_of(const struct live_job *job)
{
    enum comm_library library = LIBRARY_UNKNOWN;
    FOR_EACH_RANK (rank, job)
        if (library != LIBRARY_NCCL && rank->process.library != LIBRARY_UNKNOWN)
            library = rank->process.library;
    return library;
}

bool has_connections(const struct live_job *job)
{
    FOR_EACH_RANK (rank, job)
        if (rank->traffic.connections)
            return true;
    return false;
}

static bool spans_hosts(const struct live_job *job)
{
    FOR_EACH_RANK (rank, job)
        if (rank->host != job->ranks->host)
            return true;
    return job->absent_count;
}

static bool uses_rdma(const struct live_job *job)
{
    FOR_EACH_RANK (rank, job)
        if (rank->process.uses_rdma)
            return true;
    return false;
}

/* NCCL and MPI have sockets for their set-up, whatever carries their data. */
bool exchanges_over_tcp(const struct live_job *job, uint64_t least_bytes)
{
    enum comm_library library = library_of(job);
    uint64_t ever_sent = 0;
    FOR_EACH_RANK (rank, job) {
        if (rank->traffic.connections == NOT_KNOWN)
            return false;
        ever_sent = rank->traffic.ever_sent > ever_sent ? rank->traffic.ever_sent : ever_sent;
    }
    if (library != LIBRARY_NCCL && library != LIBRARY_MPI)
        return has_connections(job);
    return spans_hosts(job) && !uses_rdma(job) && has_connections(job) && ever_sent >= least_bytes;
}

bool is_out_of_sight(const struct live_job *job)
{
    bool sees_gpus = true;
    FOR_EACH_RANK (rank, job)
        sees_gpus &= !is_present(rank) || gpu_state_of(rank) != GPU_UNKNOWN;
    if (sees_gpus || (spans_hosts(job) && uses_rdma(job)) || exchanges_over_tcp(job, 0))
        return false;
    /* Gloo without a connection is still setting up. */
    return library_of(job) != LIBRARY_GLOO || has_connections(job);
}
