/* Small questions about samples and conclusions. */
#include <stdlib.h>

#include "analysis/isolate.h"
#include "common/memory.h"

const char *const sample_outcome_names[] = {"unfinished", "measured", "wrong-values", "failed",
                                            "void"};

void index_list_add(struct index_list *list, size_t index)
{
    *APPEND(list->items, list->count) = index;
}

bool index_list_contains(const struct index_list *list, size_t index)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == index)
            return true;
    return false;
}

bool sample_has_host(const struct sample *sample, size_t host)
{
    for (size_t i = 0; i < sample->size; i++)
        if (sample->members[i].host == host)
            return true;
    return false;
}

bool sample_is_pair(const struct sample *sample)
{
    return sample->size == 2 && sample->members[0].gpu == EVERY_GPU;
}

bool sample_is_broken(const struct sample *sample)
{
    return sample->outcome == SAMPLE_WRONG || sample->outcome == SAMPLE_FAILED;
}

bool suspect_is_in(const struct suspect *suspect, const struct sample *sample)
{
    size_t inside = 0;
    for (size_t i = 0; i < sample->size; i++)
        inside += index_list_contains(&suspect->hosts, sample->members[i].host);
    return inside >= (suspect->kind == SUSPECT_LINK && !suspect->switches.count ? 2U : 1U);
}

bool sample_is_unexplained(const struct sample *sample, const struct conclusion *conclusion)
{
    for (size_t i = 0; i < conclusion->suspect_count && sample_is_broken(sample); i++)
        if (suspect_is_in(&conclusion->suspects[i], sample))
            return false;
    return sample_is_broken(sample);
}

size_t isolate_state_round_start(const struct isolate_state *state)
{
    size_t first = state->sample_count;
    while (first &&
           state->samples[first - 1].round == state->samples[state->sample_count - 1].round)
        first--;
    return first;
}

bool isolate_state_awaits_round(const struct isolate_state *state)
{
    for (size_t i = isolate_state_round_start(state); i < state->sample_count; i++)
        if (state->samples[i].outcome == SAMPLE_PLANNED)
            return true;
    return false;
}

bool conclusion_is_certain(const struct conclusion *conclusion)
{
    for (int kind = 0; kind < DOUBT_COUNT; kind++)
        if (conclusion->doubts[kind].count)
            return false;
    return true;
}

const struct index_list *conclusion_peers(const struct conclusion *conclusion)
{
    return conclusion->healthy.count ? &conclusion->healthy : &conclusion->doubts[DOUBT_NOISE];
}

void conclusion_release(struct conclusion *conclusion)
{
    for (size_t i = 0; i < conclusion->suspect_count; i++) {
        free(conclusion->suspects[i].hosts.items);
        free(conclusion->suspects[i].gpus.items);
        free(conclusion->suspects[i].switches.items);
    }
    for (int kind = 0; kind < DOUBT_COUNT; kind++)
        free(conclusion->doubts[kind].items);
    free(conclusion->suspects);
    free(conclusion->healthy.items);
    free(conclusion->excluded.items);
    *conclusion = (struct conclusion){0};
}

void isolate_state_release(struct isolate_state *state)
{
    for (size_t i = 0; i < state->sample_count; i++) {
        free(state->samples[i].members);
        free(state->samples[i].cause);
    }
    free(state->samples);
    free(state->hosts);
    *state = (struct isolate_state){0};
}
