#include "pair_search.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"

/* With fewer, one lucky pair is all that the rest would be compared with. */
#define LEAST_UNITS 4
#define CONTROLLED_ROUNDS 2
#define CONTROL_LIMIT 4
/* Among so few, every pair of one round may hold a slow unit, and so look normal. */
#define CROSS_CHECKED_UNITS 8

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

/* For walking through a unit's samples, latest first: NULL starts, and NULL ends. */
static const struct pair_sample *next_sample(const struct pair_search *pairs, size_t unit,
                                             const struct pair_sample *sample)
{
    size_t number = sample ? sample->earlier[sample->units[1] == unit] : pairs->units[unit].latest;
    return number ? &pairs->samples[number - 1] : NULL;
}

static size_t partner_of(const struct pair_sample *sample, size_t unit)
{
    return sample->units[sample->units[0] == unit];
}

static double find_anchor(const struct pair_search *pairs)
{
    AUTO_FREE double *bests = xcalloc(pairs->unit_count + 1, sizeof(*bests));
    size_t count = 0;
    for (size_t i = 0; i < pairs->unit_count; i++)
        if (pairs->units[i].best > 0)
            bests[count++] = pairs->units[i].best;
    return reference_anchor(bests, count);
}

static struct reference find_reference(const struct pair_search *pairs)
{
    AUTO_FREE struct reference_entry *entries = xcalloc(pairs->sample_count + 1, sizeof(*entries));
    for (size_t i = 0; i < pairs->sample_count; i++) {
        const struct pair_sample *sample = &pairs->samples[i];
        entries[i] =
            (struct reference_entry){sample->figure, fmin(pairs->units[sample->units[0]].best,
                                                          pairs->units[sample->units[1]].best)};
    }
    return reference_of(entries, pairs->sample_count, find_anchor(pairs));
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
    for (const struct pair_sample *sample = NULL; (sample = next_sample(pairs, index, sample));) {
        double control = controls[sample->round];
        if (control > 0 && !is_slower(sample->figure.busbw, control, LEAST_LOSS))
            continue;
        unit->slow_count++;
        controlled += control > 0;
        size_t partner = partner_of(sample, index);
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
    AUTO_FREE double *controls = find_controls(pairs);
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
}

/* What a partner in the next round must be. */
enum demand {
    IS_HEALTHY = 1,
    IS_WAITING = 2,
    IS_SAME_FAMILY = 4,
    IS_NEW = 8,
    LACKS_CONTROL = 16,
};

struct round_plan {
    const struct pair_search *pairs;
    bool *is_taken;
    bool cross_checks;
    struct pairing *pairings;
    size_t count;
};

static bool have_met(const struct pair_search *pairs, size_t unit, size_t other)
{
    for (const struct pair_sample *sample = NULL; (sample = next_sample(pairs, unit, sample));)
        if (partner_of(sample, unit) == other)
            return true;
    return false;
}

static bool is_free(const struct round_plan *plan, size_t unit)
{
    return !plan->is_taken[unit] && !plan->pairs->units[unit].is_absent;
}

static bool is_open(const struct pair_search *pairs, size_t index)
{
    return pairs->units[index].status == UNIT_OPEN;
}

static bool is_waiting(const struct round_plan *plan, size_t unit)
{
    return is_open(plan->pairs, unit) ||
           (plan->cross_checks && plan->pairs->units[unit].sample_count < 2);
}

static bool suits(const struct round_plan *plan, size_t unit, size_t other, unsigned demands)
{
    const struct unit *units = plan->pairs->units;
    return is_free(plan, other) &&
           (!(demands & IS_HEALTHY) || units[other].status == UNIT_HEALTHY) &&
           (!(demands & IS_WAITING) || is_waiting(plan, other)) &&
           (!(demands & LACKS_CONTROL) || units[other].lacks_control) &&
           (!(demands & IS_SAME_FAMILY) || units[other].family == units[unit].family) &&
           (!(demands & IS_NEW) || !have_met(plan->pairs, unit, other));
}

/* The nearest, since neighbours in a host list are the least likely to share an uplink with others.
 */
static bool match(struct round_plan *plan, size_t unit, unsigned demands, bool is_control)
{
    size_t count = plan->pairs->unit_count;
    for (size_t step = 2; is_free(plan, unit) && step < 2 * count; step++) {
        size_t other = step % 2 ? unit - step / 2 : unit + step / 2; /* wraps round below 0 */
        if (other < count && suits(plan, unit, other, demands)) {
            plan->is_taken[unit] = plan->is_taken[other] = true;
            plan->pairings[plan->count++] = (struct pairing){{unit, other}, is_control};
            return true;
        }
    }
    return false;
}

/* Where partners are scarce, those with the fewest samples come first. */
static void match_open(struct round_plan *plan, unsigned demands)
{
    const struct pair_search *pairs = plan->pairs;
    for (size_t samples = 0, more = 1; more; samples++) {
        more = 0;
        for (size_t i = 0; i < pairs->unit_count; i++) {
            if (!is_free(plan, i) || !is_open(pairs, i))
                continue;
            more += pairs->units[i].sample_count > samples;
            if (pairs->units[i].sample_count == samples)
                match(plan, i, demands, false);
        }
    }
}

static void add_controls(struct round_plan *plan)
{
    const struct pair_search *pairs = plan->pairs;
    for (size_t i = 0, added = 0; i < pairs->unit_count && added < CONTROL_LIMIT; i++)
        if (pairs->units[i].status == UNIT_HEALTHY)
            added += match(plan, i, IS_HEALTHY | IS_SAME_FAMILY, true);
}

struct pairing *pair_search_next_round(const struct pair_search *pairs, size_t *count)
{
    size_t present = 0;
    bool has_open = false;
    bool has_healthy = false;
    for (size_t i = 0; i < pairs->unit_count; i++) {
        const struct unit *unit = &pairs->units[i];
        present += !unit->is_absent;
        has_open |= !unit->is_absent && unit->status == UNIT_OPEN;
        has_healthy |= !unit->is_absent && unit->status == UNIT_HEALTHY;
    }
    struct round_plan plan = {
        .pairs = pairs,
        .is_taken = xcalloc(pairs->unit_count + 1, sizeof(bool)),
        .cross_checks = !pairs->is_reference_given && present <= CROSS_CHECKED_UNITS,
        .pairings = xcalloc(pairs->unit_count / 2 + 1, sizeof(struct pairing)),
    };
    /* These meet each other, which frees their partners to be the control. */
    for (size_t i = 0; i < pairs->unit_count; i++)
        if (pairs->units[i].lacks_control)
            match(&plan, i, LACKS_CONTROL, false);
    if (has_healthy) {
        match_open(&plan, IS_HEALTHY | IS_NEW | IS_SAME_FAMILY);
        match_open(&plan, IS_HEALTHY | IS_NEW);
    }
    for (size_t i = 0; i < pairs->unit_count; i++)
        if (is_waiting(&plan, i))
            match(&plan, i, IS_WAITING | IS_NEW | IS_SAME_FAMILY, false);
    match_open(&plan, IS_WAITING | IS_NEW);
    match_open(&plan, IS_HEALTHY);
    match_open(&plan, IS_WAITING);
    if (has_open)
        add_controls(&plan);
    free(plan.is_taken);
    *count = plan.count;
    return plan.pairings;
}
