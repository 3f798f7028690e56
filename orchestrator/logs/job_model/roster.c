/* Joins what is known of ranks, processes and hosts, now that all their names are known. */
#include <stdio.h>

#include "inside.h"

struct host_tally {
    size_t ranks;
    uint64_t signs; /* of its ranks */
    const struct member *member;
    uint64_t own_signs;
};

static void add_ranks(struct roster *roster, struct name_table *by_process)
{
    const struct job_model *job = roster->job;
    for (size_t rank = 0; rank < job->rank_count; rank++) {
        struct party *party = APPEND(roster->parties, roster->count);
        *party = (struct party){
            (int)rank, rank_host(job, (int)rank),  job->ranks[rank].pid,
            1,         rank_signs(job, (int)rank), .member = member_of_rank(job, (int)rank)};
        if (!party->pid || party->host == NOBODY)
            continue;
        char key[32];
        size_t index = rank;
        snprintf(key, sizeof(key), "%d %u", party->host, party->pid);
        name_table_add(by_process, key, &index);
    }
}

/* That a process of no known rank waits, says no more than that its host does. */
static void add_process(struct roster *roster, const struct name_table *by_process,
                        const struct member *member, struct host_tally *tally)
{
    int host = name_host(roster->job, member->host);
    char key[32];
    size_t rank;
    snprintf(key, sizeof(key), "%d %u", host, member->pid);
    if (name_table_find(by_process, key, &rank) && rank < roster->count) {
        roster->parties[rank].signs |= member->signs;
        roster->parties[rank].shared = member;
    } else if (member->signs & (BIT(SIGN_NONE) - 1)) {
        *APPEND(roster->parties, roster->count) =
            (struct party){NOBODY, host, member->pid, 0, member->signs, .member = member};
    } else {
        tally->own_signs |= member->signs;
    }
}

/* A host's sign is that of all its ranks, unless it is known which of them wait. */
static void share_signs(struct roster *roster, const struct host_tally *tallies)
{
    for (size_t rank = 0; rank < roster->job->rank_count; rank++) {
        struct party *party = &roster->parties[rank];
        if (party->host == NOBODY)
            continue;
        const struct host_tally *tally = &tallies[party->host];
        bool knows_who_waits = tally->signs & (SIGNS_OF_WAITING | BIT(SIGN_HEARD));
        party->signs |=
            tally->own_signs & ~(knows_who_waits ? SIGNS_OF_WAITING | BIT(SIGN_ENDED) : 0);
        party->shared = party->shared ? party->shared : tally->member;
    }
}

/* Such a host stands for as many ranks as others have, and so for the ranks that have no host. */
static void add_rankless_hosts(struct roster *roster, const struct host_tally *tallies)
{
    const struct job_model *job = roster->job;
    size_t weight = 1;
    bool has_one = false;
    for (size_t i = 0; i < job->name_count; i++)
        weight = tallies[i].ranks > weight ? tallies[i].ranks : weight;
    for (size_t i = 0; i < job->name_count; i++) {
        if (tallies[i].ranks || !tallies[i].own_signs)
            continue;
        has_one = true;
        *APPEND(roster->parties, roster->count) = (struct party){
            NOBODY, (int)i, 0, weight, tallies[i].own_signs, .member = tallies[i].member};
    }
    for (size_t rank = 0; has_one && rank < job->rank_count; rank++)
        if (roster->parties[rank].host == NOBODY && !roster->parties[rank].signs)
            roster->parties[rank].weight = 0;
}

struct roster roster_take(const struct job_model *job)
{
    struct roster roster = {.job = job};
    struct name_table by_process = {0};
    AUTO_FREE struct host_tally *tallies = xcalloc(job->name_count + 1, sizeof(*tallies));
    add_ranks(&roster, &by_process);
    for (size_t i = 0; i < job->member_count; i++) {
        const struct member *member = &job->members[i];
        if (member->host == NOBODY)
            continue;
        struct host_tally *tally = &tallies[name_host(job, member->host)];
        if (member->pid) {
            add_process(&roster, &by_process, member, tally);
        } else {
            tally->member = member;
            tally->own_signs |= member->signs;
        }
    }
    name_table_release(&by_process, NULL);
    for (size_t rank = 0; rank < job->rank_count; rank++) {
        const struct party *party = &roster.parties[rank];
        if (party->host != NOBODY) {
            tallies[party->host].ranks++;
            tallies[party->host].signs |= party->signs;
        }
    }
    share_signs(&roster, tallies);
    add_rankless_hosts(&roster, tallies);
    return roster;
}

void roster_release(struct roster *roster)
{
    free(roster->parties);
}

const struct event *party_event(const struct party *party, enum sign sign)
{
    const struct member *members[] = {party->member, party->shared};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        for (size_t at = 0; members[i] && at < members[i]->event_count; at++)
            if (members[i]->events[at].sign == sign)
                return &members[i]->events[at];
    return NULL;
}
