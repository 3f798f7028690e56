/* Runs the stages in order, and draws the conclusion once none needs a round. */
#include "stages.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"

/* Where only a greater loss would show, finding no suspect proves little. */
#define USEFUL_LOSS 0.3

static void count_rounds(struct planner *planner, const struct isolate_state *state)
{
    for (size_t i = 0; i < planner->known; i++) {
        const struct sample *sample = &state->samples[i];
        if (sample->round == planner->round) {
            planner->rounds[sample->stage]++;
            planner->round++;
        }
    }
    planner->conclusion.rounds = planner->rounds[STAGE_SEARCH] + planner->rounds[STAGE_MATRIX];
    planner->conclusion.narrowing_rounds = planner->round - planner->conclusion.rounds;
}

/* Leaving out one end avoids a path, so the end that has the most bad ones goes. */
static void avoid_paths(struct planner *planner)
{
    const struct conclusion *conclusion = &planner->conclusion;
    AUTO_FREE size_t *paths = xcalloc(planner->state->host_count, sizeof(*paths));
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < conclusion->suspect_count; i++) {
            const struct suspect *suspect = &conclusion->suspects[i];
            const size_t *ends = suspect->hosts.items;
            if (suspect->kind != SUSPECT_LINK || suspect->switches.count)
                continue;
            if (pass == 0) {
                paths[ends[0]]++;
                paths[ends[1]]++;
            } else if (planner->is_healthy[ends[0]] && planner->is_healthy[ends[1]]) {
                planner->is_healthy[ends[paths[ends[1]] >= paths[ends[0]]]] = false;
            }
        }
    }
}

static void doubt_broken_groups(struct planner *planner)
{
    for (size_t i = 0; i < planner->known; i++) {
        const struct sample *sample = &planner->state->samples[i];
        if (!sample_is_unexplained(sample, &planner->conclusion))
            continue;
        for (size_t place = 0; place < sample->size; place++) {
            size_t host = sample->members[place].host;
            if (planner->is_healthy[host])
                index_list_add(&planner->conclusion.doubts[DOUBT_BROKEN], host);
            planner->is_healthy[host] = false;
        }
    }
}

static void list_excluded(struct conclusion *conclusion, size_t host_count)
{
    const struct index_list *kept[] = {
        &conclusion->healthy, &conclusion->doubts[DOUBT_TOO_FEW], &conclusion->doubts[DOUBT_HOSTS],
        &conclusion->doubts[DOUBT_BROKEN], &conclusion->doubts[DOUBT_UNFINISHED]};
    AUTO_FREE bool *is_kept = xcalloc(host_count, sizeof(*is_kept));
    for (size_t list = 0; list < COUNT_OF(kept); list++)
        for (size_t i = 0; i < kept[list]->count; i++)
            is_kept[kept[list]->items[i]] = true;
    for (size_t i = 0; i < host_count; i++)
        if (!is_kept[i])
            index_list_add(&conclusion->excluded, i);
}

/* The reference leaves out low figures, and so understates how much healthy pairs wander. */
static double find_least_loss(const struct planner *planner)
{
    AUTO_FREE double *figures = xcalloc(planner->known + 1, sizeof(*figures));
    size_t count = 0;
    for (size_t i = 0; i < planner->known; i++) {
        const struct sample *sample = &planner->state->samples[i];
        if (sample_is_pair(sample) && sample->outcome == SAMPLE_MEASURED &&
            planner_is_in_reach(planner, sample->members[0].host, sample->members[1].host))
            figures[count++] = sample->busbw;
    }
    return fmax(reference_sure_loss(planner->reference),
                count ? sure_loss_among(figures, count) : 0);
}

static void conclude(struct planner *planner)
{
    const struct isolate_state *state = planner->state;
    struct conclusion *conclusion = &planner->conclusion;
    avoid_paths(planner);
    doubt_broken_groups(planner);
    for (size_t i = 0; i < state->host_count; i++)
        if (planner->is_healthy[i] && !planner->is_cut_off[state->hosts[i].switch_id])
            index_list_add(&conclusion->healthy, i);
    list_excluded(conclusion, state->host_count);
    conclusion->healthy_busbw = planner->reference.busbw;
    conclusion->least_loss = find_least_loss(planner);
    if (conclusion->least_loss > USEFUL_LOSS && state->depth == SEARCH_EXACT)
        conclusion->doubts[DOUBT_NOISE] = TAKE(conclusion->healthy);
}

bool isolate_plan(struct isolate_state *state, struct conclusion *conclusion)
{
    static const struct {
        void (*plan)(struct planner *);
        bool seeks_links;
    } stages[] = {{plan_search, false}, {plan_uplinks, true}, {plan_paths, true},
                  {plan_ring, true},    {plan_gpus, false},   {conclude, false}};
    struct planner planner = {
        .state = state,
        .known = state->sample_count,
        .is_healthy = xcalloc(state->host_count, sizeof(bool)),
        .is_busy = xcalloc(state->host_count, sizeof(bool)),
        .is_cut_off = xcalloc(state->host_count, sizeof(bool)),
    };
    count_rounds(&planner, state);
    for (size_t i = 0; i < COUNT_OF(stages) && !planner_has_round(&planner); i++)
        if (!stages[i].seeks_links || state->depth != SEARCH_BRIEF)
            stages[i].plan(&planner);
    if (planner_has_round(&planner))
        conclusion_release(&planner.conclusion);
    else
        *conclusion = planner.conclusion;
    free(planner.is_cut_off);
    free(planner.is_busy);
    free(planner.is_healthy);
    return planner_has_round(&planner);
}

void isolate_give_up(const struct isolate_state *state, struct conclusion *conclusion)
{
    struct planner planner = {.known = isolate_state_awaits_round(state)
                                           ? isolate_state_round_start(state)
                                           : state->sample_count};
    count_rounds(&planner, state);
    for (size_t i = 0; i < state->host_count; i++) {
        if (state->hosts[i].is_out)
            index_list_add(&planner_accuse(&planner, SUSPECT_HOST, CAUSE_OUT, 0, 0)->hosts, i);
        else
            index_list_add(&planner.conclusion.doubts[DOUBT_UNFINISHED], i);
    }
    list_excluded(&planner.conclusion, state->host_count);
    *conclusion = planner.conclusion;
}
