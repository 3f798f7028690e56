/* Sorts the ranks that the hosts have found into jobs. */
#include <string.h>

#include "common/secrets.h"
#include "common/untrusted.h"
#include "live.h"

enum {
    MAX_JOBS = 1024,
    MAX_RANKS = 1 << 17,
    MAX_NAMES = 8,
    MAX_NAME = 128,
    MAX_COMMAND = 200,
};

struct found_jobs found_jobs_begin(size_t host_count, bool is_partial)
{
    struct live_host *hosts = xcalloc(host_count + 1, sizeof(*hosts));
    for (size_t i = 0; i < host_count; i++)
        hosts[i] = (struct live_host){.is_unreached = true, .gpu_use = NOT_KNOWN};
    return (struct found_jobs){hosts, host_count, .is_partial = is_partial};
}

static void rank_release(struct live_rank *rank)
{
    string_list_release(&rank->peers);
    string_list_release(&rank->stack);
    traffic_sample_release(&rank->traffic);
    free(rank->name);
    free(rank->waits_in);
    free(rank->remark);
}

static void job_release(struct live_job *job)
{
    FOR_EACH_RANK (rank, job)
        rank_release(rank);
    free(job->ranks);
    free(job->key);
    free(job->meeting);
    free(job->launcher);
    free(job->command);
    string_list_release(&job->names);
    *job = (struct live_job){0};
}

static void hosts_destroy(struct live_host *hosts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        string_list_release(&hosts[i].addresses);
        for (size_t kind = 0; kind < COUNT_OF(hosts[i].troubles); kind++)
            string_list_release(&hosts[i].troubles[kind]);
    }
    free(hosts);
}

static void name_job(struct live_job *job, const struct rank_identity *identity,
                     const struct rank_process *process, const struct live_host *host)
{
    AUTO_FREE char *command = secret_mask_text(process->command);
    job->launcher = untrusted_to_line(identity->launcher, MAX_NAME);
    job->command = untrusted_to_line(command, MAX_COMMAND);
    job->size = identity->size;
    for (size_t i = 0; i < identity->names.count && i < MAX_NAMES; i++)
        string_list_adopt(&job->names, untrusted_to_line(identity->names.items[i], MAX_NAME));
    if (!job->names.count)
        string_list_addf(&job->names, "%s/%u", host->name, process->pid);
}

static struct live_job *job_for(struct found_jobs *all, const struct live_host *host,
                                const struct rank_identity *identity,
                                const struct rank_process *process)
{
    /* Jobs of one host each meet at the same 127.0.0.1:29500. */
    bool is_alone = identity->local_size == identity->size || identity->size == 1;
    AUTO_FREE char *meeting = xformat("%s %s", identity->meeting, is_alone ? host->name : "");
    for (struct live_job *job = all->jobs; job && job < all->jobs + all->job_count; job++)
        if (strcmp(job->key, identity->job) == 0 && strcmp(job->meeting, meeting) == 0 &&
            job->size == identity->size)
            return job;
    if (all->job_count == MAX_JOBS)
        return NULL;
    struct live_job *job = APPEND(all->jobs, all->job_count);
    job->key = xstrdup(identity->job);
    job->meeting = TAKE(meeting);
    name_job(job, identity, process, host);
    return job;
}

void found_jobs_take(struct found_jobs *all, size_t index, const struct buffer *answer)
{
    struct live_host *host = &all->hosts[index];
    struct wire_reader reader = wire_read(answer);
    struct rank_host said = rank_host_get(&reader);
    host->is_unreached = false;
    host->addresses = said.addresses;
    host->has_gpus = said.has_gpus;
    host->has_idle_launcher = said.has_idle_launcher;
    while (wire_more(&reader)) {
        AUTO(rank_identity) identity = rank_identity_get(&reader);
        AUTO(rank_process) process = rank_process_get(&reader);
        if (reader.failed || identity.rank >= identity.size || identity.size > MAX_RANKS)
            continue;
        if (*process.outer_job && !string_list_contains(&all->launchers, process.outer_job))
            string_list_add(&all->launchers, process.outer_job);
        struct live_job *job = job_for(all, host, &identity, &process);
        if (job)
            *APPEND(job->ranks, job->rank_count) =
                (struct live_rank){identity.rank,       host,
                                   process.pid,         identity.local_rank,
                                   identity.local_size, process.age_seconds,
                                   process.connections, process.is_orphaned_fork,
                                   TAKE(process.peers), .gpu.index = NOT_KNOWN};
    }
}

/* Of two with one number, the other is a daemon that the rank started, or an earlier job's. */
static int compare_ranks(const void *left, const void *right)
{
    const struct live_rank *one = left;
    const struct live_rank *other = right;
    if (one->number != other->number)
        return one->number < other->number ? -1 : 1;
    if (one->is_orphaned_fork != other->is_orphaned_fork)
        return one->is_orphaned_fork ? 1 : -1;
    if (one->sockets != other->sockets)
        return one->sockets > other->sockets ? -1 : 1;
    return (one->age_seconds < other->age_seconds) - (one->age_seconds > other->age_seconds);
}

static void sort_ranks(struct live_job *job)
{
    size_t kept = 0;
    qsort(job->ranks, job->rank_count, sizeof(*job->ranks), compare_ranks);
    FOR_EACH_RANK (rank, job) {
        if (kept && job->ranks[kept - 1].number == rank->number)
            rank_release(rank);
        else
            job->ranks[kept++] = *rank;
    }
    job->rank_count = kept;
}

static bool share_a_rank(const struct live_job *one, const struct live_job *other)
{
    FOR_EACH_RANK (rank, one)
        if (rank_numbered(other, (int)rank->number))
            return true;
    return false;
}

/* The first host may say "localhost" where the others give its address. */
static void join_if_parts(struct live_job *job, struct live_job *part)
{
    if (!part->key || strcmp(job->key, part->key) != 0 || job->size != part->size ||
        share_a_rank(part, job))
        return;
    if (part->rank_count > job->rank_count) {
        struct live_job larger = *part;
        *part = *job;
        *job = larger;
    }
    FOR_EACH_RANK (rank, part)
        *APPEND(job->ranks, job->rank_count) = TAKE(*rank);
    job_release(part);
    sort_ranks(job);
}

static int compare_jobs(const void *left, const void *right)
{
    const struct live_job *one = left;
    const struct live_job *other = right;
    int order = strverscmp(one->names.items[0], other->names.items[0]);
    return order
               ? order
               : (one->ranks->host > other->ranks->host) - (one->ranks->host < other->ranks->host);
}

/* A job that shares its id with another is known by its first process instead. */
static void tell_apart(struct found_jobs *all)
{
    for (size_t first = 0, end = 0; first < all->job_count; first = end) {
        const char *id = all->jobs[first].names.items[0];
        while (end < all->job_count && strcmp(all->jobs[end].names.items[0], id) == 0)
            end++;
        for (size_t i = first; i < end && end - first > 1; i++) {
            struct live_job *job = &all->jobs[i];
            AUTO(string_list) names = TAKE(job->names);
            string_list_addf(&job->names, "%s/%u", job->ranks->host->name, job->ranks->pid);
            string_list_extend(&job->names, &names);
        }
    }
}

void found_jobs_end(struct found_jobs *all)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->job_count; i++)
        sort_ranks(&all->jobs[i]);
    for (size_t i = 0; i < all->job_count; i++) {
        struct live_job *job = &all->jobs[i];
        for (size_t other = i + 1; other < all->job_count && job->key; other++)
            join_if_parts(job, &all->jobs[other]);
        if (!job->key || string_list_contains(&all->launchers, job->key))
            job_release(job);
        else
            all->jobs[kept++] = *job;
    }
    all->job_count = kept;
    if (kept)
        qsort(all->jobs, kept, sizeof(*all->jobs), compare_jobs);
    tell_apart(all);
}

void found_jobs_release(struct found_jobs *all)
{
    for (size_t i = 0; i < all->job_count; i++)
        job_release(&all->jobs[i]);
    free(all->jobs);
    hosts_destroy(all->hosts, all->host_count);
    string_list_release(&all->launchers);
    *all = (struct found_jobs){0};
}

static struct job_model *model_of(const struct live_job *job)
{
    struct job_model *model = job_model_create();
    job_model_set_size(model, job->size);
    job_model_allow_silence(model);
    for (const struct live_host *host = job->hosts; host < job->hosts + job->host_count; host++)
        for (size_t i = 0; i < host->addresses.count; i++)
            if (host_at(job, host->addresses.items[i]) == host)
                job_model_add_alias(model, host->addresses.items[i], host->name);
    return model;
}

struct live_job *found_jobs_choose(struct found_jobs *all, struct live_job *chosen)
{
    struct live_job *job = xcalloc(1, sizeof(*job));
    *job = TAKE(*chosen);
    job->hosts = TAKE(all->hosts);
    job->host_count = TAKE(all->host_count);
    job->model = model_of(job);
    job->ras = ras_reader_create(RAS_AT_ONCE);
    bool are_all_forks = true; /* as in a program that makes itself a daemon */
    FOR_EACH_RANK (rank, job)
        are_all_forks &= rank->is_orphaned_fork;
    FOR_EACH_RANK (rank, job)
        rank->is_orphaned_fork &= !are_all_forks;
    absent_ranks_find(job, all->is_partial);
    return job;
}

void live_job_destroy(struct live_job *job)
{
    if (!job)
        return;
    hosts_destroy(job->hosts, job->host_count);
    free(job->absent);
    string_list_release(&job->vacant);
    job_model_destroy(job->model);
    ras_reader_destroy(job->ras);
    buffer_release(&job->nccl_statuses);
    free(job->stack_refusal);
    job_release(job);
    free(job);
}

uint32_t live_job_age(const struct live_job *job)
{
    uint32_t age = 0;
    FOR_EACH_RANK (rank, job)
        age = rank->age_seconds > age ? rank->age_seconds : age;
    return age;
}
