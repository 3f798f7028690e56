#include "planner.h"

#include <stdlib.h>

#include "common/memory.h"

struct member *planner_add(struct planner *planner, enum stage stage, size_t size)
{
    struct sample *sample = APPEND(planner->state->samples, planner->state->sample_count);
    *sample = (struct sample){.stage = stage,
                              .round = planner->round,
                              .members = xcalloc(size, sizeof(struct member)),
                              .size = size};
    return sample->members;
}

struct sample *planner_add_hosts(struct planner *planner, enum stage stage, const size_t *hosts,
                                 size_t count)
{
    struct member *members = planner_add(planner, stage, count);
    for (size_t i = 0; i < count; i++) {
        members[i] = (struct member){hosts[i], EVERY_GPU};
        planner->is_busy[hosts[i]] = true;
    }
    return &planner->state->samples[planner->state->sample_count - 1];
}

static bool is_free(const struct planner *planner, size_t host)
{
    return planner->is_healthy[host] && !planner->is_busy[host];
}

static bool repeat_fast_pair(struct planner *planner, enum stage stage)
{
    const struct isolate_state *state = planner->state;
    for (size_t i = 0; i < planner->known; i++) {
        const struct sample *sample = &state->samples[i];
        if (!sample_is_pair(sample) ||
            is_slower(sample_figure(sample).busbw, planner->reference.busbw, LEAST_LOSS))
            continue;
        size_t ends[] = {sample->members[0].host, sample->members[1].host};
        if (is_free(planner, ends[0]) && is_free(planner, ends[1]) &&
            state->hosts[ends[0]].switch_id == state->hosts[ends[1]].switch_id) {
            planner_add_hosts(planner, stage, ends, 2)->is_control = true;
            return true;
        }
    }
    return false;
}

void planner_add_control(struct planner *planner, enum stage stage)
{
    const struct isolate_state *state = planner->state;
    if (repeat_fast_pair(planner, stage))
        return;
    /* A host for each switch, counted from 1. */
    AUTO_FREE size_t *waiting = xcalloc(state->host_count, sizeof(*waiting));
    for (size_t i = 0; i < state->host_count; i++) {
        size_t *other = &waiting[state->hosts[i].switch_id];
        if (!is_free(planner, i))
            continue;
        if (*other) {
            planner_add_hosts(planner, stage, (size_t[]){*other - 1, i}, 2)->is_control = true;
            break;
        }
        *other = i + 1;
    }
}

bool planner_is_in_reach(const struct planner *planner, size_t one, size_t other)
{
    size_t first = planner->state->hosts[one].switch_id;
    size_t second = planner->state->hosts[other].switch_id;
    return planner->is_healthy[one] && planner->is_healthy[other] &&
           (first == second || !(planner->is_cut_off[first] || planner->is_cut_off[second]));
}

bool planner_tolerates(const struct planner *planner, double busbw, double healthy_busbw)
{
    return planner->state->depth != SEARCH_EXACT && busbw > 0 &&
           !is_slower(busbw, healthy_busbw, TOLERATED_LOSS);
}

bool planner_has_round(const struct planner *planner)
{
    return planner->state->sample_count > planner->known;
}

struct suspect *planner_accuse(struct planner *planner, enum suspect_kind kind,
                               enum suspect_cause cause, double busbw, double healthy_busbw)
{
    struct conclusion *conclusion = &planner->conclusion;
    struct suspect *suspect = APPEND(conclusion->suspects, conclusion->suspect_count);
    *suspect = (struct suspect){kind, cause, .busbw = busbw, .healthy_busbw = healthy_busbw};
    return suspect;
}

struct figure sample_figure(const struct sample *sample)
{
    return sample_is_broken(sample) ? (struct figure){0}
                                    : (struct figure){sample->busbw, sample->spread};
}

enum suspect_cause sample_cause(const struct sample *sample)
{
    return sample->outcome == SAMPLE_WRONG    ? CAUSE_WRONG_VALUES
           : sample->outcome == SAMPLE_FAILED ? CAUSE_FAILED
                                              : CAUSE_SLOW;
}
