/* Which ranks were not found, and on which hosts they belong. */
#include <string.h>

#include "live.h"

static int compare_numbers(const void *number, const void *rank)
{
    uint32_t wanted = *(const uint32_t *)number;
    uint32_t its = ((const struct live_rank *)rank)->number;
    return (wanted > its) - (wanted < its);
}

const struct live_rank *rank_numbered(const struct live_job *job, int number)
{
    return number < 0 ? NULL
                      : bsearch(&(uint32_t){(uint32_t)number}, job->ranks, job->rank_count,
                                sizeof(*job->ranks), compare_numbers);
}

struct live_rank *live_job_rank(const struct live_job *job, const struct live_host *host,
                                uint32_t pid)
{
    FOR_EACH_RANK (rank, job)
        if (rank->host == host && rank->pid == pid)
            return rank;
    return NULL;
}

/* NULL also if several have it, as all do that of Docker's bridge. */
struct live_host *host_at(const struct live_job *job, const char *address)
{
    struct live_host *found = NULL;
    for (size_t i = 0; i < job->host_count; i++) {
        if (!string_list_contains(&job->hosts[i].addresses, address))
            continue;
        if (found)
            return NULL;
        found = &job->hosts[i];
    }
    return found;
}

struct occupancy {
    size_t ranks;
    size_t expected; /* 0: not known */
    bool is_peer;    /* of one of the ranks */
};

static struct occupancy *count_occupants(const struct live_job *job)
{
    struct occupancy *hosts = xcalloc(job->host_count, sizeof(*hosts));
    FOR_EACH_RANK (rank, job) {
        hosts[rank->host - job->hosts].ranks++;
        hosts[rank->host - job->hosts].expected = rank->local_size;
    }
    for (size_t i = 0; i < job->host_count; i++) {
        const struct string_list *addresses = &job->hosts[i].addresses;
        for (size_t a = 0; a < addresses->count && !hosts[i].ranks; a++)
            FOR_EACH_RANK (rank, job)
                hosts[i].is_peer |= string_list_contains(&rank->peers, addresses->items[a]);
    }
    return hosts;
}

static bool is_in_row_of(const struct live_rank *rank, const struct occupancy *host,
                         uint32_t number)
{
    uint32_t first = rank->number - rank->local_rank;
    return host->ranks < host->expected && number >= first && number - first < rank->local_size;
}

/* `below` and `above` are the nearest ranks that were found; either may be NULL. */
static struct live_host *host_of_neighbours(const struct live_job *job,
                                            const struct occupancy *hosts,
                                            const struct live_rank *below,
                                            const struct live_rank *above, uint32_t number)
{
    if (below && is_in_row_of(below, &hosts[below->host - job->hosts], number))
        return below->host;
    if (above && is_in_row_of(above, &hosts[above->host - job->hosts], number))
        return above->host;
    return below && above && below->host == above->host && !below->local_size &&
                   above->number - below->number < hosts[below->host - job->hosts].ranks
               ? below->host
               : NULL;
}

/* Reasons to think that a host should have ranks, the best first. */
enum vacancy {
    VACANCY_TRACE,     /* its launcher or its connections are still there, or it is short of some */
    VACANCY_UNREACHED, /* or that */
    VACANCY_BETWEEN,   /* it has none, and the hosts around it have the ranks around those */
    VACANCY_ANY,
};

static bool is_between(const struct live_job *job, const struct live_host *host)
{
    for (size_t i = 0; i <= job->rank_count; i++) {
        const struct live_rank *below = i ? &job->ranks[i - 1] : NULL;
        const struct live_rank *above = i < job->rank_count ? &job->ranks[i] : NULL;
        bool is_gap = (above ? above->number : job->size) > (below ? below->number + 1 : 0);
        if (is_gap && (!below || below->host < host) && (!above || host < above->host))
            return true;
    }
    return false;
}

static bool is_vacant(const struct live_job *job, const struct live_host *host,
                      const struct occupancy *occupancy, enum vacancy vacancy)
{
    if (occupancy->ranks)
        return occupancy->ranks < occupancy->expected;
    bool has_trace = occupancy->is_peer || host->has_idle_launcher;
    switch (vacancy) {
    case VACANCY_TRACE:
        return has_trace;
    case VACANCY_UNREACHED:
        return has_trace || host->is_unreached;
    case VACANCY_BETWEEN:
        return is_between(job, host);
    default:
        return true;
    }
}

static void fill(struct live_job *job, const struct occupancy *hosts, enum vacancy vacancy,
                 size_t ranks_a_host)
{
    struct absent_rank *next = job->absent;
    for (size_t i = 0; i < job->host_count; i++) {
        size_t room = is_vacant(job, &job->hosts[i], &hosts[i], vacancy)
                          ? (hosts[i].ranks ? hosts[i].expected : ranks_a_host) - hosts[i].ranks
                          : 0;
        for (; room && next < job->absent + job->absent_count; next++) {
            room -= !next->host;
            next->host = next->host ? next->host : &job->hosts[i];
        }
    }
}

/* By the best reason that leaves just enough room. With too much, it only lists the hosts. */
static void place_the_rest(struct live_job *job, const struct occupancy *hosts, size_t unplaced,
                           enum vacancy last)
{
    size_t ranks_a_host = 1;
    for (size_t i = 0; i < job->host_count; i++)
        ranks_a_host = hosts[i].ranks > ranks_a_host ? hosts[i].ranks : ranks_a_host;
    for (enum vacancy vacancy = VACANCY_TRACE; vacancy <= last; vacancy++) {
        AUTO(string_list) vacant = {0};
        size_t room = 0;
        for (size_t i = 0; i < job->host_count; i++) {
            if (!is_vacant(job, &job->hosts[i], &hosts[i], vacancy))
                continue;
            string_list_add(&vacant, job->hosts[i].name);
            room += (hosts[i].ranks ? hosts[i].expected : ranks_a_host) - hosts[i].ranks;
        }
        if (room >= unplaced && room - unplaced < ranks_a_host) {
            string_list_release(&job->vacant);
            fill(job, hosts, vacancy, ranks_a_host);
            return;
        }
        if (room >= unplaced && !job->vacant.count)
            job->vacant = TAKE(vacant);
    }
}

void absent_ranks_find(struct live_job *job, bool is_partial)
{
    if (job->rank_count == job->size)
        return;
    AUTO_FREE struct occupancy *hosts = count_occupants(job);
    size_t next = 0;
    size_t unplaced = 0;
    for (uint32_t number = 0; number < job->size; number++) {
        const struct live_rank *above = next < job->rank_count ? &job->ranks[next] : NULL;
        if (above && above->number == number) {
            next++;
            continue;
        }
        struct live_host *host =
            host_of_neighbours(job, hosts, next ? &job->ranks[next - 1] : NULL, above, number);
        *APPEND(job->absent, job->absent_count) = (struct absent_rank){number, host, false};
        unplaced += !host;
    }
    for (size_t i = 0; i < job->absent_count; i++)
        if (job->absent[i].host)
            hosts[job->absent[i].host - job->hosts].ranks++;
    if (unplaced)
        place_the_rest(job, hosts, unplaced, is_partial ? VACANCY_UNREACHED : VACANCY_ANY);
    for (size_t i = 0; i < job->absent_count; i++)
        job->absent[i].has_ended = job->absent[i].host && job->absent[i].host->has_idle_launcher;
}

void live_job_place_ended(const struct live_job *job, struct absent_rank *rank, const char *host)
{
    for (size_t i = 0; i < job->host_count; i++)
        if (strcmp(job->hosts[i].name, host) == 0)
            *rank = (struct absent_rank){rank->number, &job->hosts[i], true};
}
