#include "pair_search.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"

/* With fewer, one lucky pair is all that the rest would be compared with. */
#define LEAST_UNITS 4
#define CONTROLLED_ROUNDS 2

struct pair_search pair_search_create(size_t unit_count)
{
    return (struct pair_search){xcalloc(unit_count + 1, sizeof(struct unit)),
                                .unit_count = unit_count};
}

void pair_search_release(struct pair_search *pairs)
{
    free(pairs->units);
    free(pairs->samples);
    *pairs = (struct pair_search){0};
}

void pair_search_add(struct pair_search *pairs, size_t one, size_t other, int round,
                     struct figure figure)
{
    struct pair_sample *sample = APPEND(pairs->samples, pairs->sample_count);
    *sample = (struct pair_sample){{one, other}, round, .figure = figure};
    for (int side = 0; side < 2 && one != other; side++) {
        struct unit *unit = &pairs->units[sample->units[side]];
        sample->earlier[side] = unit->latest;
        unit->latest = pairs->sample_count;
        unit->sample_count++;
        unit->best = fmax(unit->best, figure.busbw);
        unit->ceiling = fmax(unit->ceiling, figure_ceiling(figure));
    }
}

const struct pair_sample *pair_search_next_sample(const struct pair_search *pairs, size_t unit,
                                                  const struct pair_sample *sample)
{
    size_t number = sample ? sample->earlier[sample->units[1] == unit] : pairs->units[unit].latest;
    return number ? &pairs->samples[number - 1] : NULL;
}

static double find_anchor(const struct pair_search *pairs)
{
    double *bests = xcalloc(pairs->unit_count + 1, sizeof(*bests));
    size_t count = 0;
    for (size_t i = 0; i < pairs->unit_count; i++)
        if (pairs->units[i].best > 0)
            bests[count++] = pairs->units[i].best;
    double anchor = reference_anchor(bests, count);
    free(bests);
    return anchor;
}

static struct reference find_reference(const struct pair_search *pairs)
{
    struct reference_entry *entries = xcalloc(pairs->sample_count + 1, sizeof(*entries));
    for (size_t i = 0; i < pairs->sample_count; i++) {
        const struct pair_sample *sample = &pairs->samples[i];
        entries[i] =
            (struct reference_entry){sample->figure, fmin(pairs->units[sample->units[0]].best,
                                                          pairs->units[sample->units[1]].best)};
    }
    struct reference reference = reference_of(entries, pairs->sample_count, find_anchor(pairs));
    free(entries);
    return reference;
}

static bool is_healthy(const struct pair_search *pairs, size_t unit)
{
    return pairs->units[unit].status == UNIT_HEALTHY;
}

/* For each round, the best that a healthy pair did in it; 0 where it had none. */
static double *find_controls(const struct pair_search *pairs)
{
    int last = pairs->sample_count ? pairs->samples[pairs->sample_count - 1].round : 0;
    double *controls = xcalloc((size_t)last + 1, sizeof(*controls));
    for (size_t i = 0; i < pairs->sample_count; i++) {
        const struct pair_sample *sample = &pairs->samples[i];
        if (sample->units[0] == sample->units[1] ||
            (is_healthy(pairs, sample->units[0]) && is_healthy(pairs, sample->units[1])))
            controls[sample->round] = fmax(controls[sample->round], sample->figure.busbw);
    }
    return controls;
}

static bool weigh_evidence(struct pair_search *pairs, size_t index, const double *controls,
                           bool is_at_end)
{
    struct unit *unit = &pairs->units[index];
    size_t last_partner = index;
    bool has_two_partners = false;
    int controlled = 0;
    for (const struct pair_sample *sample = NULL;
         (sample = pair_search_next_sample(pairs, index, sample));) {
        double control = controls[sample->round];
        if (control > 0 && !is_slower(sample->figure.busbw, control, LEAST_LOSS))
            continue;
        unit->slow_count++;
        controlled += control > 0;
        size_t partner = pair_sample_partner(sample, index);
        if (is_healthy(pairs, partner)) {
            has_two_partners |= last_partner != index && last_partner != partner;
            last_partner = partner;
        }
    }
    bool is_broken = unit->best == 0;
    bool has_evidence =
        has_two_partners && (is_broken || is_at_end || unit->slow_count >= SLOW_ROUNDS);
    unit->lacks_control =
        has_evidence && !is_broken && !pairs->is_reference_given && controlled < CONTROLLED_ROUNDS;
    return has_evidence && !unit->lacks_control;
}

static bool trusts_reference(const struct pair_search *pairs)
{
    size_t measured = 0;
    for (size_t i = 0; i < pairs->unit_count; i++)
        measured += pairs->units[i].best > 0;
    return pairs->is_reference_given || measured >= LEAST_UNITS;
}

void pair_search_check(struct pair_search *pairs, bool is_at_end)
{
    if (!pairs->is_reference_given)
        pairs->reference = find_reference(pairs);
    struct reference reference = pairs->reference;
    double harmless = is_at_end ? reference_harmless_loss(reference) : LEAST_LOSS;
    for (size_t i = 0; i < pairs->unit_count; i++) {
        struct unit *unit = &pairs->units[i];
        bool is_fast = unit->best > 0 && !is_slower(unit->best, reference.busbw, harmless);
        unit->status = is_fast ? UNIT_HEALTHY : UNIT_OPEN;
        unit->slow_count = 0;
    }
    bool is_trusted = trusts_reference(pairs);
    double *controls = find_controls(pairs);
    for (size_t i = 0; i < pairs->unit_count; i++) {
        struct unit *unit = &pairs->units[i];
        if (unit->status == UNIT_HEALTHY)
            continue;
        bool has_evidence = weigh_evidence(pairs, i, controls, is_at_end);
        bool is_beyond_noise =
            is_slower(unit->ceiling, reference.busbw, reference_sure_loss(reference));
        if (has_evidence && (unit->best == 0 || (is_trusted && is_beyond_noise)))
            unit->status = UNIT_SLOW;
    }
    free(controls);
}
