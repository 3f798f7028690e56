/* Tells the job's model what the samples show. It weighs that against dumps and NCCL's status. */
#include "common/units.h"
#include "live.h"

static struct who who_is(const struct live_rank *rank)
{
    return (struct who){(int)rank->number, rank->host->name,
                        rank->name ? rank->process.pid : rank->pid};
}

static void note(const struct live_job *job, const struct live_rank *rank, enum sign sign,
                 const char *evidence)
{
    job_model_note(job->model, who_is(rank), sign, 0, evidence);
}

static void note_absent(const struct live_job *job, const struct absent_rank *rank, enum sign sign)
{
    struct who who = {(int)rank->number, .host = rank->host ? rank->host->name : NULL};
    if (who.host)
        job_model_place(job->model, who);
    job_model_note(job->model, who, sign, 0, NULL);
}

/* Returns whether one is on a host that does not answer. */
static bool note_halted(const struct live_job *job)
{
    bool has_unreached = false;
    FOR_EACH_RANK (rank, job) {
        enum manner manner = manner_of(rank);
        job_model_place(job->model, who_is(rank));
        has_unreached |= manner == MANNER_UNSEEN;
        if (manner == MANNER_UNSEEN || manner == MANNER_STOPPED || manner == MANNER_IN_KERNEL)
            note(job, rank,
                 manner == MANNER_UNSEEN    ? SIGN_UNREACHED
                 : manner == MANNER_STOPPED ? SIGN_STOPPED
                                            : SIGN_IN_KERNEL,
                 NULL);
    }
    for (const struct absent_rank *rank = job->absent;
         rank && rank < job->absent + job->absent_count; rank++) {
        if (rank->host && rank->host->is_unreached) {
            note_absent(job, rank, SIGN_UNREACHED);
            has_unreached = true;
        }
    }
    return has_unreached;
}

static enum sign sign_of_awaited(const struct live_rank *rank)
{
    if (is_in_collective(rank) || gpu_state_of(rank) == GPU_WAITING)
        return SIGN_ELSEWHERE;
    return manner_of(rank) == MANNER_ASLEEP ? SIGN_ASLEEP : SIGN_SPINNING;
}

static bool belongs_here(const struct live_job *job, const struct absent_rank *rank)
{
    return rank->host || job->vacant.count;
}

bool has_ranks_elsewhere(const struct live_job *job)
{
    for (size_t i = 0; i < job->absent_count; i++)
        if (!belongs_here(job, &job->absent[i]))
            return true;
    return false;
}

static void note_survivors(const struct live_job *job, size_t gone)
{
    AUTO_FREE char *evidence = xformat("%zu other rank%s had ended", gone, plural(gone));
    FOR_EACH_RANK (rank, job)
        if (is_present(rank))
            note(job, rank, is_waiting(job, rank) ? SIGN_AHEAD : sign_of_awaited(rank), evidence);
}

/* Where most have ended, or the rest wait for nobody, it is those that stay who are odd. */
static void note_gone(const struct live_job *job)
{
    size_t gone = 0;
    size_t present = 0;
    bool have_run = false;
    for (size_t i = 0; i < job->absent_count; i++) {
        gone += belongs_here(job, &job->absent[i]);
        have_run |= job->absent[i].has_ended;
    }
    FOR_EACH_RANK (rank, job) {
        have_run |= !is_present(rank);
        *(is_present(rank) ? &present : &gone) += 1;
    }
    bool is_setting_up = !have_run && !has_connections(job);
    bool is_missed =
        has_waiting_rank(job) || has_connections(job) || library_of(job) == LIBRARY_MPI;
    if (!gone || (have_run && !is_missed && gone < present))
        return;
    if (!is_setting_up && (gone > present || !is_missed)) {
        note_survivors(job, gone);
        return;
    }
    FOR_EACH_RANK (rank, job)
        if (!is_present(rank))
            note(job, rank, SIGN_GONE, NULL);
    for (size_t i = 0; i < job->absent_count; i++)
        if (belongs_here(job, &job->absent[i]))
            note_absent(job, &job->absent[i], SIGN_GONE);
}

static void note_host(const struct live_job *job, const struct live_host *host, enum sign sign,
                      const char *evidence)
{
    FOR_EACH_RANK (rank, job)
        if (rank->host == host)
            note(job, rank, sign, evidence);
}

/* A host that is cut off is at one end of every connection that gets no answer. */
static void note_cut_off(const struct live_job *job)
{
    const struct live_host *ends[2] = {NULL, NULL};
    bool is_first = true;
    AUTO_FREE char *evidence = NULL;
    FOR_EACH_RANK (rank, job) {
        for (size_t i = 0; i < rank->traffic.unanswered.count; i++) {
            const struct live_host *peer = host_at(job, rank->traffic.unanswered.items[i]);
            if (!peer || peer == rank->host)
                continue;
            if (TAKE(is_first)) {
                ends[0] = rank->host;
                ends[1] = peer;
                evidence = xformat("what %s sends to %s gets no answer", ends[0]->name, peer->name);
            }
            for (size_t end = 0; end < COUNT_OF(ends); end++)
                ends[end] = ends[end] == rank->host || ends[end] == peer ? ends[end] : NULL;
        }
    }
    AUTO_FREE char *tie =
        ends[0] && ends[1] ? xformat("%s, which may be either's fault", evidence) : NULL;
    for (size_t end = 0; end < COUNT_OF(ends); end++)
        if (ends[end])
            note_host(job, ends[end], SIGN_LINK_DOWN, tie ? tie : evidence);
}

static void note_troubles(const struct live_job *job, enum trouble_kind kind, enum sign sign)
{
    for (const struct live_host *host = job->hosts; host < job->hosts + job->host_count; host++)
        if (host->troubles[kind].count)
            note_host(job, host, sign, host->troubles[kind].items[0]);
}

static void note_awaited(const struct live_job *job)
{
    AUTO_FREE bool *awaited = find_awaited(job);
    FOR_EACH_RANK (rank, job)
        if (awaited && awaited[rank - job->ranks])
            note(job, rank, sign_of_awaited(rank), NULL);
}

static void note_signs(struct live_job *job)
{
    if (job->has_signs || live_job_state(job) != LIVE_STILL)
        return;
    job->has_signs = true;
    bool has_unreached = note_halted(job);
    if (!is_past_stall_timeout(job))
        return;
    /* The ranks that lose a host may end for that reason. */
    if (!has_unreached)
        note_gone(job);
    note_troubles(job, TROUBLE_GPU_FAILED, SIGN_GPU_FAULT);
    note_cut_off(job);
    note_awaited(job);
}

struct holdup holdup_of(const struct live_job *job)
{
    return live_job_state(job) == LIVE_STILL ? job_model_compare(job->model)
                                             : (struct holdup){.sign = SIGN_NONE};
}

bool live_job_has_sure_culprit(struct live_job *job)
{
    note_signs(job);
    AUTO(holdup) holdup = holdup_of(job);
    const struct live_rank *first = holdup.count ? rank_numbered(job, holdup.suspects->rank) : NULL;
    return holdup.sign < SIGN_FROZEN || (first && gpu_state_of(first) == GPU_IDLE);
}

void live_job_conclude(struct live_job *job)
{
    note_signs(job);
    ras_reader_finish(job->ras, job->model);
    job->has_nccl_progress = job_model_state(job->model) == JOB_STATE_AT_WORK;
    /* A link may be one that the job does not use, so it counts only where nothing else does. */
    AUTO(holdup) holdup = holdup_of(job);
    if (holdup.sign == SIGN_NONE && has_stalled(job, &holdup))
        note_troubles(job, TROUBLE_LINK_DOWN, SIGN_LINK_DOWN);
}

bool has_stalled(const struct live_job *job, const struct holdup *holdup)
{
    return holdup->sign != SIGN_NONE ||
           (live_job_state(job) == LIVE_STILL && is_past_stall_timeout(job) &&
            has_waiting_rank(job) && !is_out_of_sight(job));
}

/* MPI's ranks spin while they wait too, and so count only where their traffic would not show. */
bool live_job_may_be_at_work(const struct live_job *job)
{
    AUTO(holdup) holdup = holdup_of(job);
    bool is_running = false;
    FOR_EACH_RANK (rank, job)
        is_running |= manner_of(rank) >= MANNER_SPINNING;
    return is_running && !has_stalled(job, &holdup) &&
           (is_out_of_sight(job) || library_of(job) == LIBRARY_GLOO);
}
