/* The search for hosts: each alone and then in pairs, or every pair in turn. */
#include <stdlib.h>

#include "common/memory.h"
#include "pair_search.h"
#include "retest.h"
#include "stages.h"

#define LEAST_COMPARABLE_HOSTS 3

/* What a host with several GPUs did by itself. */
struct solo {
    bool has_run;
    bool is_broken;
    struct figure figure;
    double reference_busbw; /* set only where it fell short of that */
};

struct search {
    struct planner *planner;
    struct solo *solos;
    enum suspect_cause *causes; /* from each host's latest sample */
    struct pair_search pairs;
};

static void take_sample(struct search *search, const struct sample *sample)
{
    struct figure figure = sample_figure(sample);
    for (size_t i = 0; i < sample->size; i++)
        search->causes[sample->members[i].host] = sample_cause(sample);
    if (sample->size == 2) {
        pair_search_add(&search->pairs, sample->members[0].host, sample->members[1].host,
                        sample->round, figure);
        return;
    }
    search->solos[sample->members[0].host] =
        (struct solo){true, sample_is_broken(sample), .figure = figure};
}

static struct reference reference_alone(const struct search *search, int gpus)
{
    const struct isolate_state *state = search->planner->state;
    AUTO_FREE struct reference_entry *entries = xcalloc(state->host_count, sizeof(*entries));
    AUTO_FREE double *bests = xcalloc(state->host_count, sizeof(*bests));
    size_t count = 0;
    for (size_t i = 0; i < state->host_count; i++) {
        struct figure best = search->solos[i].figure;
        if (state->hosts[i].gpus == gpus && best.busbw > 0) {
            entries[count] = (struct reference_entry){best, best.busbw};
            bests[count++] = best.busbw;
        }
    }
    return reference_of(entries, count, reference_anchor(bests, count));
}

/* Each against the hosts with as many GPUs. */
static void check_solos(struct search *search)
{
    const struct isolate_state *state = search->planner->state;
    struct reference reference = {0};
    for (size_t i = 0, last = 0; i < state->host_count; i++) {
        struct solo *solo = &search->solos[i];
        int gpus = state->hosts[i].gpus;
        if (!solo->has_run || solo->is_broken)
            continue;
        if (!reference.count || state->hosts[last].gpus != gpus)
            reference = reference_alone(search, gpus);
        last = i;
        if (is_slower(solo->figure.busbw, reference.busbw, reference_harmless_loss(reference)))
            solo->reference_busbw = reference.busbw;
    }
}

static bool awaits_solo(const struct search *search, size_t host)
{
    const struct isolate_state *state = search->planner->state;
    return state->hosts[host].gpus > 1 && !state->all_pairs && !search->solos[host].has_run;
}

static void plan_pairs(struct search *search)
{
    struct planner *planner = search->planner;
    for (size_t i = 0; i < planner->state->host_count; i++)
        if (awaits_solo(search, i) && !planner->state->hosts[i].is_out)
            planner_add_hosts(planner, STAGE_SEARCH, &i, 1);
    size_t count = 0;
    AUTO_FREE struct pairing *pairings = pair_search_next_round(&search->pairs, &count);
    for (size_t i = 0; i < count; i++)
        planner_add_hosts(planner, STAGE_SEARCH, pairings[i].units, 2)->is_control =
            pairings[i].is_control;
}

/* One that breaks every pair it is in would cost a launch in each round. */
static bool plays_on(const struct unit *unit)
{
    return !unit->is_absent && !(unit->status == UNIT_SLOW && unit->best == 0);
}

/* The circle method: the last seat stays, and the others move on by one each round. */
static void plan_matrix(struct search *search)
{
    struct planner *planner = search->planner;
    const struct isolate_state *state = planner->state;
    const struct unit *units = search->pairs.units;
    size_t count = state->host_count;
    size_t circle = (count - 1) | 1;
    size_t turn = 0;
    if (planner->known) {
        const struct member *last = state->samples[planner->known - 1].members;
        size_t sum = last[1].host == circle ? 2 * last[0].host : last[0].host + last[1].host;
        turn = sum % circle + 1;
    }
    for (; turn < circle && !planner_has_round(planner); turn++) {
        for (size_t one = 0; one < circle; one++) {
            size_t other = (turn + circle - one) % circle;
            other = other == one ? circle : other;
            if (one < other && other < count && plays_on(&units[one]) && plays_on(&units[other]))
                planner_add_hosts(planner, STAGE_MATRIX, (size_t[]){one, other}, 2);
        }
    }
}

static void accuse(struct search *search, size_t host, enum suspect_cause cause, double busbw,
                   double healthy_busbw)
{
    index_list_add(
        &planner_accuse(search->planner, SUSPECT_HOST, cause, busbw, healthy_busbw)->hosts, host);
}

/* Against another host alone, which has as many GPUs and was not slow. */
static struct retest retest_inside(struct search *search, size_t host)
{
    struct planner *planner = search->planner;
    const struct isolate_state *state = planner->state;
    if (search->solos[host].reference_busbw == 0)
        return (struct retest){.result = RETEST_HEALTHY};
    struct retest retest = retest_read(planner, (struct accusation){ACCUSED_INSIDE, {host}},
                                       search->solos[host].reference_busbw, 1);
    for (size_t step = 0; retest.result == RETEST_PENDING && step < state->host_count; step++) {
        size_t other = (host + retest.tries + step) % state->host_count;
        if (!search->pairs.units[other].is_absent && search->solos[other].reference_busbw == 0 &&
            state->hosts[other].gpus == state->hosts[host].gpus && !planner->is_busy[other] &&
            !planner->is_busy[host]) {
            retest_plan(planner, &retest, &(struct member){host, EVERY_GPU},
                        &(struct member){other, EVERY_GPU}, 1);
            break;
        }
    }
    return retest;
}

static struct retest retest_host(struct planner *planner, size_t host)
{
    struct retest retest = retest_read(planner, (struct accusation){ACCUSED_HOST, {host}},
                                       planner->reference.busbw, 1);
    if (retest.result == RETEST_PENDING)
        retest_plan_pairs(planner, &retest, host, planner->state->hosts[host].switch_id);
    return retest;
}

/* Whether the search itself has shown the host to be healthy, so that it needs no retest. */
static bool is_shown_healthy(const struct search *search, size_t host)
{
    const struct planner *planner = search->planner;
    const struct unit *unit = &search->pairs.units[host];
    if (planner->state->depth == SEARCH_EXACT)
        return unit->status == UNIT_HEALTHY;
    return planner_tolerates(planner, unit->best, planner->reference.busbw) &&
           (unit->status == UNIT_HEALTHY || planner->state->depth == SEARCH_BRIEF);
}

/* Of three hosts, the only control may be an unusually close pair, which explains a small loss. */
static bool suffices_to_accuse(const struct planner *planner, const struct retest *retest,
                               size_t compared)
{
    return compared > LEAST_COMPARABLE_HOSTS ||
           (planner->state->depth != SEARCH_EXACT &&
            !planner_tolerates(planner, retest->busbw, retest->healthy_busbw));
}

/* Of a host that works. `compared` hosts have a figure from some pair. */
static void conclude_on_speed(struct search *search, size_t host, size_t compared)
{
    struct planner *planner = search->planner;
    struct index_list *doubts = planner->conclusion.doubts;
    struct retest inside = retest_inside(search, host);
    if (inside.result == RETEST_SLOW) {
        planner->is_healthy[host] = false;
        accuse(search, host, CAUSE_SLOW_INSIDE, inside.busbw, inside.healthy_busbw);
        return;
    }
    if (compared < LEAST_COMPARABLE_HOSTS) {
        index_list_add(&doubts[inside.result == RETEST_HEALTHY ? DOUBT_TOO_FEW : DOUBT_HOSTS],
                       host);
        return;
    }
    struct retest paired = {.result = RETEST_HEALTHY};
    if (!is_shown_healthy(search, host))
        paired = retest_host(planner, host);
    planner->is_healthy[host] = paired.result == RETEST_HEALTHY && inside.result == RETEST_HEALTHY;
    if (paired.result == RETEST_SLOW && suffices_to_accuse(planner, &paired, compared))
        accuse(search, host, CAUSE_SLOW, paired.busbw, paired.healthy_busbw);
    else if (!planner->is_healthy[host])
        index_list_add(&doubts[DOUBT_HOSTS], host);
}

static void conclude_on_hosts(struct search *search)
{
    struct planner *planner = search->planner;
    const struct isolate_state *state = planner->state;
    const struct unit *units = search->pairs.units;
    size_t compared = 0;
    for (size_t i = 0; i < state->host_count; i++)
        compared += units[i].best > 0;
    planner->reference = search->pairs.reference;
    for (size_t i = 0; i < state->host_count; i++)
        planner->is_healthy[i] = compared >= LEAST_COMPARABLE_HOSTS && !units[i].is_absent &&
                                 is_shown_healthy(search, i);
    for (size_t i = 0; i < state->host_count; i++) {
        enum suspect_cause cause = search->causes[i];
        if (state->hosts[i].is_out)
            accuse(search, i, CAUSE_OUT, 0, 0);
        else if (cause == CAUSE_SLOW || units[i].best > 0)
            conclude_on_speed(search, i, compared);
        else if (search->solos[i].is_broken || units[i].status == UNIT_SLOW)
            accuse(search, i, cause, 0, planner->reference.busbw);
        else
            index_list_add(&planner->conclusion.doubts[DOUBT_HOSTS], i);
    }
}

void plan_search(struct planner *planner)
{
    const struct isolate_state *state = planner->state;
    enum stage stage = state->all_pairs ? STAGE_MATRIX : STAGE_SEARCH;
    struct search search = {planner, xcalloc(state->host_count, sizeof(struct solo)),
                            xcalloc(state->host_count, sizeof(enum suspect_cause)),
                            pair_search_create(state->host_count)};
    for (size_t i = 0; i < planner->known; i++)
        if (state->samples[i].stage == stage && state->samples[i].outcome != SAMPLE_VOID)
            take_sample(&search, &state->samples[i]);
    check_solos(&search);
    for (size_t i = 0; i < state->host_count; i++) {
        search.pairs.units[i].family = state->hosts[i].switch_id;
        search.pairs.units[i].is_absent =
            state->hosts[i].is_out || search.solos[i].is_broken || awaits_solo(&search, i);
    }

    bool is_open = planner->rounds[stage] == planner->round;
    pair_search_check(&search.pairs, false);
    if (is_open && state->all_pairs)
        plan_matrix(&search);
    else if (is_open && planner->round < ISOLATE_ROUNDS)
        plan_pairs(&search);
    if (!planner_has_round(planner)) {
        pair_search_check(&search.pairs, true);
        conclude_on_hosts(&search);
    }
    pair_search_release(&search.pairs);
    free(search.causes);
    free(search.solos);
}
