/* A pair search among switches. A healthy host stands for each, another one in each round. */
#include <stdlib.h>

#include "common/memory.h"
#include "pair_search.h"
#include "retest.h"
#include "stages.h"

#define UPLINK_ROUNDS 4

struct switches {
    struct planner *planner;
    struct index_list *hosts; /* the healthy ones of each switch */
    struct pair_search pairs;
};

static void plan_round(struct switches *switches)
{
    struct planner *planner = switches->planner;
    size_t count = 0;
    AUTO_FREE struct pairing *pairings = pair_search_next_round(&switches->pairs, &count);
    for (size_t i = 0; i < count; i++) {
        size_t ends[2];
        for (int side = 0; side < 2; side++) {
            const struct index_list *hosts = &switches->hosts[pairings[i].units[side]];
            ends[side] = hosts->items[(size_t)planner->rounds[STAGE_UPLINKS] % hosts->count];
        }
        planner_add_hosts(planner, STAGE_UPLINKS, ends, 2);
    }
    if (count)
        planner_add_control(planner, STAGE_UPLINKS);
}

static void add_switch(struct switches *switches, struct suspect *suspect, size_t id)
{
    const struct isolate_state *state = switches->planner->state;
    index_list_add(&suspect->switches, id);
    switches->planner->is_cut_off[id] = true;
    for (size_t i = 0; i < state->host_count; i++)
        if (state->hosts[i].switch_id == id)
            index_list_add(&suspect->hosts, i);
}

static struct suspect *accuse(struct switches *switches, const struct retest *retest)
{
    return planner_accuse(switches->planner, SUSPECT_LINK, CAUSE_SLOW_UPLINK, retest->busbw,
                          retest->healthy_busbw);
}

/* With two switches, or a slow spine, none shows as healthy. */
static bool is_every_crossing_slow(const struct pair_search *pairs)
{
    size_t slow_ends = 0;
    for (size_t i = 0; i < pairs->unit_count; i++) {
        const struct unit *unit = &pairs->units[i];
        if (!unit->is_absent &&
            (!unit->slow_count || !is_slower(unit->ceiling, pairs->reference.busbw,
                                             reference_sure_loss(pairs->reference))))
            return false;
        slow_ends += unit->slow_count;
    }
    return slow_ends / 2 >= SLOW_ROUNDS;
}

/* Of the healthy switches, or of all where none is healthy. */
static size_t find_largest(const struct switches *switches)
{
    size_t largest = 0;
    size_t highest = 0;
    for (size_t id = 0; id < switches->pairs.unit_count; id++) {
        size_t merit = switches->hosts[id].count;
        if (switches->pairs.units[id].status == UNIT_HEALTHY && merit)
            merit += switches->planner->state->host_count;
        if (merit > highest) {
            largest = id;
            highest = merit;
        }
    }
    return largest;
}

/* The crossing from switch `id` to switch `home`, against a pair there. One runs at a time. */
static struct retest retest_uplink(struct switches *switches, size_t id, size_t home)
{
    struct planner *planner = switches->planner;
    const struct index_list *hosts = &switches->hosts[id];
    if (switches->pairs.units[id].best == 0 && switches->pairs.units[id].slow_count)
        return (struct retest){.result = RETEST_SLOW, .healthy_busbw = planner->reference.busbw};
    struct retest retest = retest_read(planner, (struct accusation){ACCUSED_UPLINK, {id}},
                                       planner->reference.busbw, 1);
    if (retest.result == RETEST_PENDING && !planner_has_round(planner))
        retest_plan_pairs(planner, &retest, hosts->items[retest.tries % hosts->count], home);
    return retest;
}

static void doubt(struct switches *switches, size_t id)
{
    for (size_t i = 0; i < switches->hosts[id].count; i++)
        index_list_add(&switches->planner->conclusion.doubts[DOUBT_UPLINKS],
                       switches->hosts[id].items[i]);
}

/* One crossing stands for all. The hosts of the largest switch can go on by themselves. */
static void retest_all(struct switches *switches, size_t home)
{
    size_t other = 0;
    while (other == home || !switches->hosts[other].count)
        other++;
    struct retest retest = retest_uplink(switches, other, home);
    struct suspect *suspect = retest.result == RETEST_SLOW ? accuse(switches, &retest) : NULL;
    for (size_t id = 0; id < switches->pairs.unit_count; id++) {
        if (suspect && switches->hosts[id].count)
            add_switch(switches, suspect, id);
        else if (retest.result != RETEST_HEALTHY)
            doubt(switches, id);
    }
    switches->planner->is_cut_off[home] = false;
}

static void conclude_on_switches(struct switches *switches)
{
    size_t home = find_largest(switches);
    if (is_every_crossing_slow(&switches->pairs)) {
        retest_all(switches, home);
        return;
    }
    for (size_t id = 0; id < switches->pairs.unit_count; id++) {
        enum unit_status status = switches->pairs.units[id].status;
        if (status == UNIT_HEALTHY)
            continue;
        struct retest retest = {.result = RETEST_UNSURE};
        if (status == UNIT_SLOW && switches->hosts[id].count)
            retest = retest_uplink(switches, id, home);
        if (retest.result == RETEST_SLOW)
            add_switch(switches, accuse(switches, &retest), id);
        else if (retest.result != RETEST_HEALTHY)
            doubt(switches, id);
    }
}

static void search_switches(struct switches *switches)
{
    struct planner *planner = switches->planner;
    const struct isolate_state *state = planner->state;
    struct pair_search *pairs = &switches->pairs;
    pairs->reference = planner->reference;
    pairs->is_reference_given = true;
    for (size_t id = 0; id < pairs->unit_count; id++)
        pairs->units[id].is_absent = !switches->hosts[id].count;
    for (size_t i = 0; i < planner->known; i++) {
        const struct sample *sample = &state->samples[i];
        if (sample->stage == STAGE_UPLINKS && sample->outcome != SAMPLE_VOID)
            pair_search_add(pairs, state->hosts[sample->members[0].host].switch_id,
                            state->hosts[sample->members[1].host].switch_id, sample->round,
                            sample_figure(sample));
    }
    pair_search_check(pairs, false);
    if (planner->rounds[STAGE_UPLINKS] < UPLINK_ROUNDS)
        plan_round(switches);
    if (!planner_has_round(planner)) {
        pair_search_check(pairs, true);
        conclude_on_switches(switches);
    }
}

void plan_uplinks(struct planner *planner)
{
    const struct isolate_state *state = planner->state;
    size_t count = 0;
    size_t used = 0;
    struct switches switches = {planner,
                                .hosts = xcalloc(state->host_count, sizeof(struct index_list))};
    for (size_t i = 0; i < state->host_count; i++) {
        size_t id = state->hosts[i].switch_id;
        count = id < count ? count : id + 1;
        used += planner->is_healthy[i] && !switches.hosts[id].count;
        if (planner->is_healthy[i])
            index_list_add(&switches.hosts[id], i);
    }
    switches.pairs = pair_search_create(count);
    if (used > 1)
        search_switches(&switches);
    pair_search_release(&switches.pairs);
    for (size_t id = 0; id < count; id++)
        free(switches.hosts[id].items);
    free(switches.hosts);
}
