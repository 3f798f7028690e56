/*
 * All healthy hosts in one ring, as a job has them. A slow ring is halved until the halves are
 * fast, and then the two hops that joined them are measured as pairs, for the stage of paths to
 * check.
 */
#include <math.h>
#include <stdlib.h>

#include "stages.h"

#define RING_LOSS 0.2
#define STEP_SECONDS 5e-6 /* the latency from one rank to the next */
#define THREAD_BUSBW 0.6  /* GB/s that any one thread can send and receive at once */
#define LEAST_RING 3
#define LEAST_HALVED_RING 4
#define RING_TRIES 2
#define TOLERANT_RING_TRIES 5 /* a doubt about the ring leaves every host undecided */

struct record {
    int tries;
    double best;
    double ceiling; /* as a share of what a healthy ring gets */
};

/* A call goes round all ranks, and no size that fits a GPU hides that latency among hundreds. */
static double healthy_ring_busbw(const struct planner *planner, const struct sample *sample)
{
    double ranks = 0;
    for (size_t i = 0; i < sample->size; i++)
        ranks += planner->state->hosts[sample->members[i].host].gpus;
    double latency = sample->bytes ? ranks * STEP_SECONDS / ((double)sample->bytes / 1e9) : 0;
    double busbw = planner->reference.busbw;
    if (planner->state->is_one_way)
        busbw = fmin(busbw, fmax(busbw / 2, THREAD_BUSBW));
    return 1 / (1 / busbw + latency);
}

static struct record look_up(const struct planner *planner, const size_t *hosts, size_t count)
{
    struct record record = {0};
    for (size_t i = 0; i < planner->known; i++) {
        const struct sample *sample = &planner->state->samples[i];
        if (sample->stage == STAGE_RING && sample->outcome != SAMPLE_VOID &&
            sample->size == count && sample->members[0].host == hosts[0] &&
            sample->members[count - 1].host == hosts[count - 1]) {
            record.tries++;
            record.best = fmax(record.best, sample_figure(sample).busbw);
            record.ceiling = fmax(record.ceiling, figure_ceiling(sample_figure(sample)) /
                                                      healthy_ring_busbw(planner, sample));
        }
    }
    return record;
}

static bool is_slow(const struct planner *planner, struct record record)
{
    return record.tries &&
           is_slower(record.ceiling, 1, fmax(RING_LOSS, reference_sure_loss(planner->reference)));
}

/* Plans the group unless it has been measured, and returns whether it has. */
static bool require(struct planner *planner, const size_t *hosts, size_t count)
{
    if (look_up(planner, hosts, count).tries)
        return true;
    if (!planner->is_busy[hosts[0]] && !planner->is_busy[hosts[count - 1]])
        planner_add_hosts(planner, STAGE_RING, hosts, count);
    return false;
}

static void require_hops(struct planner *planner, const size_t *hosts, size_t count)
{
    size_t half = count / 2;
    require(planner, hosts + half - 1, 2);
    require(planner, (size_t[]){hosts[0], hosts[count - 1]}, 2);
    if (count < LEAST_HALVED_RING)
        require(planner, hosts + half, 2);
}

/* Of a slow ring. The smallest slow ones are in doubt, unless a path explains them. */
static void bisect(struct planner *planner, const size_t *hosts, size_t count)
{
    const size_t *starts[] = {hosts, hosts + count / 2};
    size_t sizes[] = {count / 2, count - count / 2};
    bool has_lead = false;
    for (int side = 0; side < 2 && count >= LEAST_HALVED_RING; side++) {
        if (!require(planner, starts[side], sizes[side])) {
            has_lead = true;
        } else if (sizes[side] >= LEAST_RING &&
                   is_slow(planner, look_up(planner, starts[side], sizes[side]))) {
            has_lead = true;
            bisect(planner, starts[side], sizes[side]);
        }
    }
    if (has_lead)
        return;
    require_hops(planner, hosts, count);
    planner->conclusion.together_busbw = look_up(planner, hosts, count).best;
    for (size_t i = 0; i < count; i++)
        index_list_add(&planner->conclusion.doubts[DOUBT_TOGETHER], hosts[i]);
}

static bool has_slow_link(const struct conclusion *conclusion)
{
    for (size_t i = 0; i < conclusion->suspect_count; i++)
        if (conclusion->suspects[i].kind == SUSPECT_LINK)
            return true;
    return false;
}

void plan_ring(struct planner *planner)
{
    const struct isolate_state *state = planner->state;
    bool is_explained = has_slow_link(&planner->conclusion);
    if (state->all_pairs || state->shares_gpus || (is_explained && !planner->rounds[STAGE_RING]))
        return;
    struct index_list ring = {0};
    for (size_t i = 0; i < state->host_count; i++)
        if (planner->is_healthy[i])
            index_list_add(&ring, i);
    if (ring.count >= LEAST_RING && require(planner, ring.items, ring.count)) {
        struct record record = look_up(planner, ring.items, ring.count);
        int tries = state->depth == SEARCH_EXACT ? RING_TRIES : TOLERANT_RING_TRIES;
        if (is_slow(planner, record) && record.tries < tries)
            planner_add_hosts(planner, STAGE_RING, ring.items, ring.count);
        else if (is_slow(planner, record))
            bisect(planner, ring.items, ring.count);
    }
    if (is_explained)
        planner->conclusion.doubts[DOUBT_TOGETHER].count = 0;
    free(ring.items);
}
