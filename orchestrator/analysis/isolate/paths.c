/*
 * Two healthy hosts that are slow together have a bad path between them. Pairs that run at once can
 * share an uplink, so paths are retested one at a time.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "retest.h"
#include "stages.h"

#define PATH_ROUNDS 12
#define PATH_TRIES 2
#define RETEST_LIMIT 10
#define UNSURE_LIMIT 2 /* the network is then too unsteady for more retests */

struct path {
    size_t ends[2];
    int tries;
    double best;
    enum suspect_cause cause;
};

static size_t end_of(const struct sample *sample, bool is_higher)
{
    const struct member *members = sample->members;
    return members[(members[0].host < members[1].host) == is_higher].host;
}

static int compare_ends(const void *left, const void *right)
{
    for (int side = 0; side < 2; side++) {
        size_t first = end_of(*(const struct sample *const *)left, side);
        size_t second = end_of(*(const struct sample *const *)right, side);
        if (first != second)
            return first < second ? -1 : 1;
    }
    return 0;
}

static bool is_at_issue(const struct planner *planner, const struct sample *sample)
{
    return sample_is_pair(sample) && sample->outcome != SAMPLE_VOID &&
           sample->stage != STAGE_RETEST &&
           planner_is_in_reach(planner, sample->members[0].host, sample->members[1].host);
}

static void take_sample(const struct sample *sample, struct path *path)
{
    path->ends[0] = end_of(sample, false);
    path->ends[1] = end_of(sample, true);
    path->tries++;
    path->best = fmax(path->best, sample_figure(sample).busbw);
    path->cause = path->best > 0 ? CAUSE_SLOW : sample_cause(sample);
}

/* Those that have never been fast. */
static struct path *find_slow_paths(const struct planner *planner, size_t *count)
{
    AUTO_FREE const struct sample **samples = xcalloc(planner->known + 1, sizeof(struct sample *));
    size_t sample_count = 0;
    for (size_t i = 0; i < planner->known; i++)
        if (is_at_issue(planner, &planner->state->samples[i]))
            samples[sample_count++] = &planner->state->samples[i];
    qsort(samples, sample_count, sizeof(struct sample *), compare_ends);
    struct path *paths = NULL;
    struct path path = {0};
    for (size_t i = 0; i < sample_count; i++) {
        take_sample(samples[i], &path);
        if (i + 1 < sample_count && compare_ends(&samples[i], &samples[i + 1]) == 0)
            continue;
        if (path.best == 0 ||
            is_slower(path.best, planner->reference.busbw, reference_sure_loss(planner->reference)))
            *APPEND(paths, *count) = path;
        path = (struct path){0};
    }
    return paths;
}

/* Second tries run at once, and dismiss most. */
static void try_again(struct planner *planner, const struct path *paths, size_t count)
{
    for (const struct path *path = paths; path < paths + count; path++)
        if (path->tries < PATH_TRIES && !planner->is_busy[path->ends[0]] &&
            !planner->is_busy[path->ends[1]])
            planner_add_hosts(planner, STAGE_PATHS, path->ends, 2);
}

/* The control keeps one end, and takes for the other a host with which that end is not slow. */
static void plan_retest(struct planner *planner, const struct retest *retest,
                        const struct path *paths, size_t count)
{
    const struct isolate_state *state = planner->state;
    const size_t *ends = retest->accusation.parts;
    AUTO_FREE bool *is_barred = xcalloc(state->host_count, sizeof(*is_barred));
    for (size_t turn = retest->tries; turn < retest->tries + 2; turn++) {
        size_t kept = ends[turn % 2];
        memset(is_barred, 0, state->host_count * sizeof(*is_barred));
        for (const struct path *path = paths; path < paths + count; path++)
            if (path->ends[0] == kept || path->ends[1] == kept)
                is_barred[path->ends[0]] = is_barred[path->ends[1]] = true;
        for (size_t step = 0; step < state->host_count; step++) {
            size_t other = (kept + retest->tries / 2 + step) % state->host_count;
            if (is_barred[other] || !planner_is_in_reach(planner, kept, other))
                continue;
            retest_plan(planner, retest,
                        (struct member[]){{ends[0], EVERY_GPU}, {ends[1], EVERY_GPU}},
                        (struct member[]){{kept, EVERY_GPU}, {other, EVERY_GPU}}, 2);
            return;
        }
    }
}

void plan_paths(struct planner *planner)
{
    size_t count = 0;
    AUTO_FREE struct path *paths = find_slow_paths(planner, &count);
    if (count && planner->rounds[STAGE_PATHS] < PATH_ROUNDS)
        try_again(planner, paths, count);
    for (size_t i = 0, retested = 0, unsure = 0; i < count && !planner_has_round(planner); i++) {
        const struct path *path = &paths[i];
        struct retest retest =
            retest_read(planner, (struct accusation){ACCUSED_PATH, {path->ends[0], path->ends[1]}},
                        planner->reference.busbw, 1);
        if (retest.result == RETEST_HEALTHY)
            continue;
        struct index_list *hosts = &planner->conclusion.doubts[DOUBT_PATHS];
        if (path->best == 0 && path->tries >= PATH_TRIES)
            hosts = &planner_accuse(planner, SUSPECT_LINK, path->cause, 0, planner->reference.busbw)
                         ->hosts;
        else if (retest.result == RETEST_SLOW)
            hosts = &planner_accuse(planner, SUSPECT_LINK, CAUSE_SLOW, retest.busbw,
                                    retest.healthy_busbw)
                         ->hosts;
        unsure += retest.result == RETEST_UNSURE;
        if (path->best > 0 && retested++ < RETEST_LIMIT && unsure < UNSURE_LIMIT &&
            retest.result == RETEST_PENDING)
            plan_retest(planner, &retest, paths, count);
        for (int side = 0; side < 2; side++)
            if (!index_list_contains(hosts, path->ends[side]))
                index_list_add(hosts, path->ends[side]);
    }
}
