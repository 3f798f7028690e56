/* Whether a job gets on, and for how long to watch before saying that it does not. */
#include <limits.h>

#include "live.h"

enum {
    SETTLE_ROUNDS = 2, /* it takes that many to see that a rank is stopped */
    EXTRA_ROUNDS = 5,
    LONG_SILENCE_SECONDS = 60,
    USUAL_START_SECONDS = 60,
    MAX_SET_UP_BYTES = 16 << 20,
};

unsigned live_job_rounds(const struct live_job *job)
{
    unsigned rounds = UINT_MAX;
    FOR_EACH_RANK (rank, job)
        if (!rank->host->is_unreached && rank->host->rounds < rounds)
            rounds = rank->host->rounds;
    return rounds == UINT_MAX ? 0 : rounds;
}

static unsigned rounds_since_move(const struct live_job *job)
{
    unsigned rounds = live_job_rounds(job);
    FOR_EACH_RANK (rank, job)
        if (rank->moved && (unsigned)__builtin_ctz(rank->moved) < rounds)
            rounds = (unsigned)__builtin_ctz(rank->moved);
    return rounds;
}

/* The sockets remember what happened before we came. */
unsigned still_seconds(const struct live_job *job)
{
    unsigned watched = rounds_since_move(job);
    if (watched < live_job_rounds(job) || !exchanges_over_tcp(job, MAX_SET_UP_BYTES))
        return watched;
    uint32_t silent = NOT_KNOWN;
    FOR_EACH_RANK (rank, job)
        if (is_present(rank) && rank->traffic.silent_milliseconds < silent)
            silent = rank->traffic.silent_milliseconds;
    return silent == NOT_KNOWN || silent / 1000 < watched ? watched : silent / 1000;
}

/* A diagnosis leaves out the first round, which may hold the last steps before a stall. */
static bool has_progressed(const struct live_job *job)
{
    FOR_EACH_RANK (rank, job) {
        unsigned rounds = rank->host->rounds;
        bool only_at_first = rank->moves == 1 && rounds <= 32 && rank->moved >> (rounds - 1);
        if (!is_present(rank) || !rank->moves || (job->purpose == LIVE_DIAGNOSIS && only_at_first))
            return false;
        if (job->absent_count && job->purpose == LIVE_DIAGNOSIS && !rank->has_exchanged)
            return false;
    }
    return true;
}

static size_t count_ranks(const struct live_job *job, enum manner manner)
{
    size_t count = 0;
    FOR_EACH_RANK (rank, job)
        count += manner_of(rank) == manner;
    return count;
}

/* Its ranks have neither talked nor printed, so they are unlikely to begin now. */
static bool has_never_stirred(const struct live_job *job)
{
    FOR_EACH_RANK (rank, job)
        if (rank->sockets || rank->files.has_ever_written)
            return false;
    return library_of(job) == LIBRARY_UNKNOWN;
}

bool is_past_stall_timeout(const struct live_job *job)
{
    return live_job_rounds(job) >= job->stall_timeout || still_seconds(job) >= job->stall_timeout;
}

/* Silence that the sockets vouch for needs less watching, if it is long or began before we did. */
static unsigned rounds_needed(const struct live_job *job)
{
    unsigned still = still_seconds(job);
    unsigned half = job->stall_timeout / 2;
    if (still < job->stall_timeout)
        return job->stall_timeout;
    if (still >= LONG_SILENCE_SECONDS)
        return SETTLE_ROUNDS + 1;
    return job->stall_timeout - (job->login_seconds < half ? job->login_seconds : half);
}

static bool has_waited_enough(const struct live_job *job)
{
    unsigned rounds = live_job_rounds(job);
    if (rounds >= job->stall_timeout + EXTRA_ROUNDS)
        return true;
    if (rounds_since_move(job) < SETTLE_ROUNDS)
        return false;
    if (job->purpose == LIVE_DIAGNOSIS)
        return rounds >= rounds_needed(job);
    bool is_slow_to_start = may_be_setting_up(job) && live_job_age(job) >= USUAL_START_SECONDS;
    return is_past_stall_timeout(job) || has_never_stirred(job) ||
           (job->purpose == LIVE_ENDING && !has_waiting_rank(job) && !is_slow_to_start);
}

enum live_state live_job_state(const struct live_job *job)
{
    unsigned rounds = live_job_rounds(job);
    size_t unseen = count_ranks(job, MANNER_UNSEEN);
    if (unseen == job->rank_count)
        return LIVE_STILL;
    if (!rounds)
        return LIVE_UNDECIDED;
    if (unseen + count_ranks(job, MANNER_GONE) == job->rank_count)
        return LIVE_ENDED;
    if (has_progressed(job) || job->has_nccl_progress)
        return LIVE_PROGRESS;
    if (count_ranks(job, MANNER_STOPPED))
        return LIVE_STILL;
    FOR_EACH_RANK (rank, job)
        if (is_busy(rank) && (rounds >= job->stall_timeout || job->purpose == LIVE_ENDING))
            return LIVE_PARTLY_BUSY;
    return has_waited_enough(job) ? LIVE_STILL : LIVE_UNDECIDED;
}

static bool stands_still(const struct live_job *job)
{
    return live_job_state(job) == LIVE_STILL && !is_out_of_sight(job) && rounds_since_move(job) > 0;
}

bool live_job_is_worth_asking(const struct live_job *job)
{
    return stands_still(job) || live_job_state(job) == LIVE_PARTLY_BUSY;
}

/*
 * A rank that sets up a communicator spins on its sockets, with no kernel on its GPU. So a kernel
 * must be waiting somewhere, and beside every rank that spins.
 */
bool live_job_can_take_ras(const struct live_job *job)
{
    bool has_kernel = false;
    if (library_of(job) != LIBRARY_NCCL || !stands_still(job) ||
        (!is_past_stall_timeout(job) && !count_ranks(job, MANNER_STOPPED)))
        return false;
    FOR_EACH_RANK (rank, job) {
        uint32_t use = rank->gpu.index == NOT_KNOWN ? rank->host->gpu_use : rank->gpu.use;
        bool runs_kernel = use != NOT_KNOWN && use > 0;
        bool spins = manner_of(rank) >= MANNER_SPINNING || has_spinning_thread(rank);
        if (is_present(rank) && (is_in_set_up(rank) || (spins && !runs_kernel)))
            return false;
        has_kernel |= runs_kernel;
    }
    return has_kernel;
}

bool live_job_can_answer(const struct live_job *job, const struct live_host *host)
{
    bool has_rank = false;
    FOR_EACH_RANK (rank, job) {
        if (rank->host == host && manner_of(rank) < MANNER_ASLEEP)
            return false;
        has_rank |= rank->host == host;
    }
    return has_rank;
}
