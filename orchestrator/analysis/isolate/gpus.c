/*
 * From a confirmed host to its GPUs. A rail is one GPU with the same GPU of a healthy host, which
 * NCCL joins through the NIC nearest to it. Rails may share a NIC, or lie farther from theirs, so
 * they take turns, and each is compared with the same rail of two healthy hosts. A host that is
 * slow inside has a pair search among its GPUs.
 */
#include <math.h>
#include <stdlib.h>

#include "common/memory.h"
#include "pair_search.h"
#include "retest.h"
#include "stages.h"

#define GPU_ROUNDS 4
#define RAIL_TRIES 2
#define RAIL_LOSS 0.1
#define BEST_MERIT 4

struct rail_record {
    int tries;
    double best;
    double ceiling;
    size_t partner; /* the latest */
};

static bool is_about(const struct sample *sample, size_t host)
{
    return sample->stage == STAGE_GPUS && sample->outcome != SAMPLE_VOID &&
           sample->members[0].host == host;
}

static void add_pair(struct planner *planner, struct member one, struct member other)
{
    struct member *members = planner_add(planner, STAGE_GPUS, 2);
    members[0] = one;
    members[1] = other;
    planner->is_busy[one.host] = planner->is_busy[other.host] = true;
}

static void name_gpu(struct suspect *suspect, size_t gpu, double busbw, double healthy_busbw)
{
    index_list_add(&suspect->gpus, gpu);
    if (busbw >= suspect->rail_busbw) {
        suspect->rail_busbw = busbw;
        suspect->healthy_rail_busbw = healthy_busbw;
    }
}

/* The GPU with a healthy one of its host, against that one with another. */
static void retest_inside(struct planner *planner, struct suspect *suspect,
                          const struct pair_search *pairs, size_t gpu)
{
    size_t host = suspect->hosts.items[0];
    struct retest retest = retest_read(planner, (struct accusation){ACCUSED_GPU, {host, gpu}},
                                       pairs->reference.busbw, 1);
    if (retest.result == RETEST_SLOW)
        name_gpu(suspect, gpu, retest.busbw, retest.healthy_busbw);
    struct member control[2];
    size_t found = 0;
    for (size_t step = 0; step < pairs->unit_count && found < COUNT_OF(control); step++) {
        size_t other = (retest.tries + step) % pairs->unit_count;
        if (pairs->units[other].status == UNIT_HEALTHY)
            control[found++] = (struct member){host, (int)other};
    }
    if (retest.result == RETEST_PENDING && found == COUNT_OF(control) && !planner->is_busy[host])
        retest_plan(planner, &retest, (struct member[]){{host, (int)gpu}, control[1]}, control, 2);
}

static struct pair_search read_inside(const struct planner *planner, size_t host)
{
    struct pair_search pairs = pair_search_create((size_t)planner->state->hosts[host].gpus);
    for (size_t i = 0; i < planner->known; i++) {
        const struct sample *sample = &planner->state->samples[i];
        if (is_about(sample, host))
            pair_search_add(&pairs, (size_t)sample->members[0].gpu, (size_t)sample->members[1].gpu,
                            sample->round, sample_figure(sample));
    }
    pair_search_check(&pairs, false);
    return pairs;
}

static void try_inside(struct planner *planner, size_t host)
{
    AUTO(pair_search) pairs = read_inside(planner, host);
    size_t count = 0;
    AUTO_FREE struct pairing *pairings = pair_search_next_round(&pairs, &count);
    for (size_t i = 0; i < count && planner->rounds[STAGE_GPUS] < GPU_ROUNDS; i++)
        add_pair(planner, (struct member){host, (int)pairings[i].units[0]},
                 (struct member){host, (int)pairings[i].units[1]});
}

static void name_inside(struct planner *planner, struct suspect *suspect)
{
    AUTO(pair_search) pairs = read_inside(planner, suspect->hosts.items[0]);
    for (size_t gpu = 0; gpu < pairs.unit_count; gpu++) {
        if (pairs.units[gpu].status != UNIT_SLOW)
            continue;
        if (pairs.units[gpu].best == 0)
            name_gpu(suspect, gpu, 0, pairs.reference.busbw);
        else
            retest_inside(planner, suspect, &pairs, gpu);
    }
}

/* For each host its rails, and after the last host those of the controls. */
static struct rail_record *read_rails(const struct planner *planner, size_t gpus)
{
    const struct isolate_state *state = planner->state;
    struct rail_record *rails = xcalloc((state->host_count + 1) * gpus, sizeof(*rails));
    for (size_t i = 0; i < planner->known; i++) {
        const struct sample *sample = &state->samples[i];
        struct member own = sample->members[0];
        if (!is_about(sample, own.host))
            continue;
        size_t row = sample->is_control ? state->host_count : own.host;
        struct rail_record *rail = &rails[row * gpus + (size_t)own.gpu];
        rail->tries++;
        rail->best = fmax(rail->best, sample_figure(sample).busbw);
        rail->ceiling = fmax(rail->ceiling, figure_ceiling(sample_figure(sample)));
        rail->partner = sample->members[1].host;
    }
    return rails;
}

/* A free healthy host with that GPU: on the switch of `host` if possible, and not `former`. */
static bool find_partner(const struct planner *planner, size_t host, int gpu, size_t former,
                         size_t *partner)
{
    const struct candidate *hosts = planner->state->hosts;
    int highest = 0;
    for (size_t i = 0; i < planner->state->host_count && highest < BEST_MERIT; i++) {
        int merit = 1 + (i != former) + 2 * (hosts[i].switch_id == hosts[host].switch_id);
        if (planner->is_healthy[i] && !planner->is_busy[i] && i != host && hosts[i].gpus > gpu &&
            merit > highest) {
            *partner = i;
            highest = merit;
        }
    }
    return highest;
}

static void plan_control(struct planner *planner, size_t near, const struct rail_record *controls)
{
    struct isolate_state *state = planner->state;
    int gpu = 0;
    while (gpu < state->hosts[near].gpus && controls[gpu].tries)
        gpu++;
    size_t ends[2];
    if (gpu == state->hosts[near].gpus || !find_partner(planner, near, gpu, near, &ends[0]) ||
        !find_partner(planner, ends[0], gpu, near, &ends[1]))
        return;
    add_pair(planner, (struct member){ends[0], gpu}, (struct member){ends[1], gpu});
    state->samples[state->sample_count - 1].is_control = true;
}

/* Where there is no control, or the search is for wrong values, a rail either works or not. */
static double share_of(const struct suspect *suspect, double busbw,
                       const struct rail_record *control)
{
    return suspect->cause == CAUSE_SLOW && control->best > 0 ? busbw / control->best : busbw > 0;
}

/* Below the controls, and also below half of the host's rails: else the whole host is slow. */
static bool stands_out(const struct planner *planner, const struct suspect *suspect, int gpu,
                       const struct rail_record *rails, const struct rail_record *controls)
{
    int gpus = planner->state->hosts[suspect->hosts.items[0]].gpus;
    double loss = fmax(RAIL_LOSS, reference_sure_loss(planner->reference));
    double own = share_of(suspect, rails[gpu].ceiling, &controls[gpu]);
    int better = 0;
    for (int other = 0; other < gpus; other++)
        better +=
            is_slower(own, fmin(1, share_of(suspect, rails[other].best, &controls[other])), loss);
    return better * 2 >= gpus;
}

/* Each rail once, and again if it stands out. */
static void try_rails(struct planner *planner, const struct suspect *suspect,
                      const struct rail_record *rails, const struct rail_record *controls)
{
    size_t host = suspect->hosts.items[0];
    for (int gpu = 0; gpu < planner->state->hosts[host].gpus; gpu++) {
        const struct rail_record *rail = &rails[gpu];
        size_t partner;
        if (rail->tries >= RAIL_TRIES ||
            (rail->tries && !stands_out(planner, suspect, gpu, rails, controls)))
            continue;
        if (find_partner(planner, host, gpu, rail->tries ? rail->partner : host, &partner))
            add_pair(planner, (struct member){host, gpu}, (struct member){partner, gpu});
        return;
    }
}

/*
 * The host is known to be slow, so only another of its own rails can show that this one is why. The
 * control is the one that is most like it on healthy hosts.
 */
static void retest_rail(struct planner *planner, struct suspect *suspect, int gpu,
                        const struct rail_record *rails, const struct rail_record *controls)
{
    size_t host = suspect->hosts.items[0];
    int like = gpu;
    double scale = INFINITY;
    for (int other = 0; other < planner->state->hosts[host].gpus; other++) {
        double ratio = controls[gpu].best > 0 && controls[other].best > 0
                           ? controls[gpu].best / controls[other].best
                           : 1;
        if (rails[other].best > 0 && fabs(log(ratio)) < fabs(log(scale)) &&
            !stands_out(planner, suspect, other, rails, controls)) {
            like = other;
            scale = ratio;
        }
    }
    if (like == gpu)
        return;
    struct retest retest =
        retest_read(planner, (struct accusation){ACCUSED_GPU, {host, (size_t)gpu}}, 0, scale);
    size_t partner;
    if (retest.result == RETEST_SLOW)
        name_gpu(suspect, (size_t)gpu, retest.busbw, controls[gpu].best);
    else if (retest.result == RETEST_PENDING && !planner->is_busy[host] &&
             find_partner(planner, host, gpu > like ? gpu : like, host, &partner))
        retest_plan(planner, &retest, (struct member[]){{host, gpu}, {partner, gpu}},
                    (struct member[]){{host, like}, {partner, like}}, 2);
}

static void name_rails(struct planner *planner, struct suspect *suspect,
                       const struct rail_record *rails, const struct rail_record *controls)
{
    for (int gpu = 0; gpu < planner->state->hosts[suspect->hosts.items[0]].gpus; gpu++) {
        if (rails[gpu].tries < RAIL_TRIES || !stands_out(planner, suspect, gpu, rails, controls))
            continue;
        if (rails[gpu].best == 0)
            name_gpu(suspect, (size_t)gpu, 0, controls[gpu].best);
        else
            retest_rail(planner, suspect, gpu, rails, controls);
    }
    if (suspect->gpus.count && suspect->cause == CAUSE_SLOW)
        suspect->kind = SUSPECT_NIC;
}

void plan_gpus(struct planner *planner)
{
    const struct isolate_state *state = planner->state;
    size_t most = 1;
    for (size_t i = 0; i < state->host_count; i++)
        most = (size_t)state->hosts[i].gpus > most ? (size_t)state->hosts[i].gpus : most;
    AUTO_FREE struct rail_record *rails = read_rails(planner, most);
    const struct rail_record *controls = &rails[state->host_count * most];
    struct conclusion *conclusion = &planner->conclusion;
    for (size_t i = 0; i < conclusion->suspect_count; i++) {
        const struct suspect *suspect = &conclusion->suspects[i];
        size_t host = suspect->hosts.items[0];
        if (suspect->kind != SUSPECT_HOST || state->hosts[host].gpus == 1)
            continue;
        if (suspect->cause == CAUSE_SLOW && !planner_has_round(planner))
            plan_control(planner, host, controls);
        if (suspect->cause == CAUSE_SLOW_INSIDE)
            try_inside(planner, host);
        else if (suspect->cause == CAUSE_SLOW || suspect->cause == CAUSE_WRONG_VALUES)
            try_rails(planner, suspect, &rails[host * most], controls);
    }
    if (planner_has_round(planner))
        return;
    for (size_t i = 0; i < conclusion->suspect_count; i++) {
        struct suspect *suspect = &conclusion->suspects[i];
        if (suspect->cause == CAUSE_SLOW_INSIDE)
            name_inside(planner, suspect);
        else if (suspect->kind == SUSPECT_HOST && suspect->cause != CAUSE_OUT)
            name_rails(planner, suspect, &rails[suspect->hosts.items[0] * most], controls);
    }
}
