/* Compares how far the ranks got in each group's collectives, and what they called there. */
#include <inttypes.h>
#include <string.h>

#include "inside.h"

/* Where a group stands. */
struct front {
    size_t members;
    size_t waiters;
    int64_t awaited;   /* the earliest operation that is unfinished on some rank */
    int64_t enqueued;  /* the last, of the ranks that wait */
    int64_t completed; /* likewise */
    size_t odd;        /* members that fit the test at hand */
};

typedef bool odd_f(const struct party *party, const struct standing *standing,
                   const struct front *front);

static bool is_waiting(const struct standing *standing)
{
    return standing->enqueued > standing->completed;
}

static size_t standing_count(const struct party *party)
{
    return party->member ? party->member->standing_count : 0;
}

static struct front *fronts_of(const struct roster *roster)
{
    struct front *fronts = xcalloc(roster->job->group_count + 1, sizeof(*fronts));
    for (size_t i = 0; i < roster->count; i++) {
        for (size_t at = 0; at < standing_count(&roster->parties[i]); at++) {
            const struct standing *standing = &roster->parties[i].member->standings[at];
            struct front *front = &fronts[standing->group];
            front->members++;
            if (!is_waiting(standing))
                continue;
            bool is_first = !front->waiters++;
            if (is_first || standing->completed < front->awaited)
                front->awaited = standing->completed + 1;
            if (is_first || standing->enqueued > front->enqueued)
                front->enqueued = standing->enqueued;
            if (is_first || standing->completed > front->completed)
                front->completed = standing->completed;
        }
    }
    return fronts;
}

static char *describe_operation(const struct job_model *job, size_t group, int64_t sequence)
{
    const char *name = job->groups[group].name;
    return xformat("operation %" PRId64 "%s%s", sequence, *name == '#' ? "" : " of ",
                   *name == '#' ? "" : name);
}

struct odd_one {
    const struct standing *standing; /* NULL: none */
    struct front front;
};

/* Marks those that fit, in each group where they are no more than half. Returns the first. */
static struct odd_one mark_few(struct roster *roster, odd_f *is_odd)
{
    AUTO_FREE struct front *fronts = fronts_of(roster);
    struct odd_one first = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < roster->count; i++) {
            struct party *party = &roster->parties[i];
            for (size_t at = 0; at < standing_count(party); at++) {
                const struct standing *standing = &party->member->standings[at];
                struct front *front = &fronts[standing->group];
                if (!front->waiters || !is_odd(party, standing, front))
                    continue;
                front->odd += pass == 0;
                if (pass == 0 || front->odd * 2 > front->members)
                    continue;
                party->is_suspect = true;
                first = first.standing ? first : (struct odd_one){standing, *front};
            }
        }
    }
    return first;
}

static bool has_not_joined(const struct party *party, const struct standing *standing,
                           const struct front *front)
{
    return !(party->signs & (BIT(SIGN_WAITING) | BIT(SIGN_TIMED_OUT))) &&
           standing->enqueued < front->enqueued;
}

static bool waits_alone(UNUSED const struct party *party, const struct standing *standing,
                        const struct front *front)
{
    return is_waiting(standing) && front->waiters * 2 < front->members;
}

static bool has_not_finished(UNUSED const struct party *party, const struct standing *standing,
                             const struct front *front)
{
    return is_waiting(standing) && standing->completed < front->completed;
}

static bool waits_further_on(UNUSED const struct party *party, const struct standing *standing,
                             const struct front *front)
{
    return is_waiting(standing) && standing->completed >= front->awaited;
}

static bool waits_in_another_group(const struct party *party, const struct standing *standing,
                                   const struct front *front)
{
    return party_waits(party) && !is_waiting(standing) && standing->enqueued < front->enqueued;
}

static bool is_idle_unplaced(const struct party *party, const struct front *fronts)
{
    for (size_t at = 0; at < standing_count(party); at++)
        if (fronts[party->member->standings[at].group].waiters)
            return false;
    return party->signs & BIT(SIGN_IDLE) && !party_waits(party);
}

/* A dump may list only what is unfinished, and then an idle rank's has no position to compare. */
static bool find_idle(struct roster *roster, struct oddity *oddity)
{
    AUTO_FREE struct front *fronts = fronts_of(roster);
    size_t idle = 0;
    size_t waiting = 0;
    for (size_t i = 0; i < roster->count; i++) {
        idle += is_idle_unplaced(&roster->parties[i], fronts);
        waiting += party_waits(&roster->parties[i]);
    }
    if (!idle || idle > waiting)
        return false;
    for (size_t i = 0; i < roster->count; i++)
        roster->parties[i].is_suspect = is_idle_unplaced(&roster->parties[i], fronts);
    *oddity = (struct oddity){SIGN_BEHIND, .doing = xstrdup("had no collective under way")};
    return true;
}

/* Whether ranks that wait for nothing are missing from an operation of some group. */
static bool has_absentee(const struct roster *roster)
{
    AUTO_FREE struct front *fronts = fronts_of(roster);
    for (size_t i = 0; i < roster->count; i++) {
        const struct party *party = &roster->parties[i];
        for (size_t at = 0; at < standing_count(party); at++) {
            const struct standing *standing = &party->member->standings[at];
            const struct front *front = &fronts[standing->group];
            if (front->waiters && has_not_joined(party, standing, front))
                return true;
        }
    }
    return false;
}

bool find_behind(struct roster *roster, struct oddity *oddity)
{
    struct odd_one odd = mark_few(roster, has_not_joined);
    bool is_behind = odd.standing;
    if (!is_behind && find_idle(roster, oddity))
        return true;
    if (!is_behind && has_absentee(roster))
        odd = mark_few(roster, waits_alone);
    if (!odd.standing)
        return false;
    AUTO_FREE char *operation =
        describe_operation(roster->job, odd.standing->group, odd.standing->completed + 1);
    *oddity = (struct oddity){
        is_behind ? SIGN_BEHIND : SIGN_AHEAD,
        .doing = xformat(is_behind ? "never joined %s" : "called %s, which the others never did",
                         operation)};
    return true;
}

bool find_stuck(struct roster *roster, struct oddity *oddity)
{
    struct odd_one odd = mark_few(roster, has_not_finished);
    if (!odd.standing)
        return false;
    AUTO_FREE char *operation =
        describe_operation(roster->job, odd.standing->group, odd.standing->completed + 1);
    *oddity = (struct oddity){
        SIGN_STUCK, .doing = xformat("did not finish %s, while others got as far as %" PRId64,
                                     operation, odd.front.completed + 1)};
    return true;
}

static int compare_calls(const void *left, const void *right)
{
    const struct kept_call *first = left;
    const struct kept_call *second = right;
    if (first->sequence != second->sequence)
        return first->sequence < second->sequence ? -1 : 1;
    if (first->operation != second->operation)
        return first->operation < second->operation ? -1 : 1;
    return first->rank - second->rank;
}

/* The calls of one sequence number, sorted by operation. */
struct round {
    const struct kept_call *calls;
    size_t count;
    uint32_t usual; /* the operation of most ranks */
    bool is_tie;
};

static void find_usual(struct round *round)
{
    size_t most = 0;
    for (size_t first = 0, end = 0; first < round->count; first = end) {
        size_t ranks = 0;
        for (; end < round->count && round->calls[end].operation == round->calls[first].operation;
             end++)
            ranks += end == first || round->calls[end].rank != round->calls[end - 1].rank;
        round->is_tie = ranks == most || (round->is_tie && ranks < most);
        round->usual = ranks > most ? round->calls[first].operation : round->usual;
        most = ranks > most ? ranks : most;
    }
}

static bool is_of_stacks(const struct job_model *job, size_t group)
{
    return strcmp(job->groups[group].name, GROUP_OF_STACKS) == 0;
}

static void mark_round(struct roster *roster, size_t group, struct round *round,
                       struct oddity *oddity)
{
    const struct job_model *job = roster->job;
    uint32_t odd = 0;
    find_usual(round);
    for (size_t i = round->count; i-- > 0;) {
        const struct kept_call *call = &round->calls[i];
        roster->parties[call->rank].is_suspect |= round->is_tie || call->operation != round->usual;
        odd = call->operation != round->usual ? call->operation : odd;
    }
    AUTO_FREE char *operation = describe_operation(job, group, round->calls->sequence);
    const char *own = job->operations.items[odd];
    const char *usual = job->operations.items[round->usual];
    *oddity = (struct oddity){is_of_stacks(job, group) ? SIGN_ELSEWHERE : SIGN_DIVERGED,
                              .is_tie = round->is_tie};
    if (oddity->sign == SIGN_ELSEWHERE)
        oddity->doing = xformat("waited in %s, and %s in %s", own,
                                round->is_tie ? "some" : "the others", usual);
    else if (round->is_tie)
        oddity->doing = xformat("disagree on %s, with %s against %s", operation, usual, own);
    else
        oddity->doing =
            xformat("called %s as %s, where the others called %s", own, operation, usual);
}

/* All that follows a group's first difference differs because of it. */
static bool find_first_difference(struct roster *roster, size_t index, struct oddity *oddity)
{
    const struct group *group = &roster->job->groups[index];
    if (group->call_count < 2)
        return false;
    AUTO_FREE struct kept_call *calls = xcalloc(group->call_count, sizeof(*calls));
    memcpy(calls, group->calls, group->call_count * sizeof(*calls));
    qsort(calls, group->call_count, sizeof(*calls), compare_calls);
    for (size_t first = 0, end = 0; first < group->call_count; first = end) {
        bool has_two_ranks = false;
        for (; end < group->call_count && calls[end].sequence == calls[first].sequence; end++)
            has_two_ranks |= calls[end].rank != calls[first].rank;
        if (has_two_ranks && calls[first].operation != calls[end - 1].operation) {
            mark_round(roster, index, &(struct round){&calls[first], .count = end - first}, oddity);
            return true;
        }
    }
    return false;
}

bool find_diverged(struct roster *roster, struct oddity *oddity)
{
    for (size_t i = 0; i < roster->job->group_count; i++)
        if (!is_of_stacks(roster->job, i) && find_first_difference(roster, i, oddity))
            return true;
    return false;
}

bool find_elsewhere(struct roster *roster, struct oddity *oddity)
{
    struct odd_one odd = mark_few(roster, waits_in_another_group);
    bool is_in_group = !odd.standing;
    if (is_in_group)
        odd = mark_few(roster, waits_further_on);
    size_t stacks;
    if (!odd.standing)
        return name_table_find(&roster->job->group_indexes, GROUP_OF_STACKS, &stacks) &&
               find_first_difference(roster, stacks, oddity);
    AUTO_FREE char *operation =
        describe_operation(roster->job, odd.standing->group, odd.front.awaited);
    *oddity = (struct oddity){SIGN_ELSEWHERE, odd.front.odd * 2 == odd.front.members,
                              .doing = xformat("waited in %s, and the others in %s",
                                               is_in_group ? "a later operation" : "another group",
                                               operation)};
    return true;
}
