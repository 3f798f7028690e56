/* Who meets whom in a search's next round. */
#include <stdlib.h>

#include "common/memory.h"
#include "pair_search.h"

#define CONTROL_LIMIT 4
/* Among so few, every pair of one round may hold a slow unit, and so look normal. */
#define CROSS_CHECKED_UNITS 8

enum demand {
    IS_HEALTHY = 1,
    IS_WAITING = 2,
    IS_SAME_FAMILY = 4,
    IS_NEW = 8,
    LACKS_CONTROL = 16,
};

struct draw {
    const struct pair_search *pairs;
    bool *is_taken;
    bool cross_checks;
    struct pairing *pairings;
    size_t count;
};

static bool have_met(const struct pair_search *pairs, size_t unit, size_t other)
{
    for (const struct pair_sample *sample = NULL;
         (sample = pair_search_next_sample(pairs, unit, sample));)
        if (pair_sample_partner(sample, unit) == other)
            return true;
    return false;
}

static bool is_free(const struct draw *draw, size_t unit)
{
    return !draw->is_taken[unit] && !draw->pairs->units[unit].is_absent;
}

static bool is_open(const struct pair_search *pairs, size_t index)
{
    return pairs->units[index].status == UNIT_OPEN;
}

static bool is_waiting(const struct draw *draw, size_t unit)
{
    return is_open(draw->pairs, unit) ||
           (draw->cross_checks && draw->pairs->units[unit].sample_count < 2);
}

static bool suits(const struct draw *draw, size_t unit, size_t other, unsigned demands)
{
    const struct unit *units = draw->pairs->units;
    return is_free(draw, other) &&
           (!(demands & IS_HEALTHY) || units[other].status == UNIT_HEALTHY) &&
           (!(demands & IS_WAITING) || is_waiting(draw, other)) &&
           (!(demands & LACKS_CONTROL) || units[other].lacks_control) &&
           (!(demands & IS_SAME_FAMILY) || units[other].family == units[unit].family) &&
           (!(demands & IS_NEW) || !have_met(draw->pairs, unit, other));
}

/* The nearest, since neighbours in a host list are the least likely to share an uplink with others.
 */
static bool match(struct draw *draw, size_t unit, unsigned demands, bool is_control)
{
    size_t count = draw->pairs->unit_count;
    for (size_t step = 2; is_free(draw, unit) && step < 2 * count; step++) {
        size_t other = step % 2 ? unit - step / 2 : unit + step / 2; /* wraps round below 0 */
        if (other < count && suits(draw, unit, other, demands)) {
            draw->is_taken[unit] = draw->is_taken[other] = true;
            draw->pairings[draw->count++] = (struct pairing){{unit, other}, is_control};
            return true;
        }
    }
    return false;
}

/* Where partners are scarce, those with the fewest samples come first. */
static void match_open(struct draw *draw, unsigned demands)
{
    const struct pair_search *pairs = draw->pairs;
    for (size_t samples = 0, more = 1; more; samples++) {
        more = 0;
        for (size_t i = 0; i < pairs->unit_count; i++) {
            if (!is_free(draw, i) || !is_open(pairs, i))
                continue;
            more += pairs->units[i].sample_count > samples;
            if (pairs->units[i].sample_count == samples)
                match(draw, i, demands, false);
        }
    }
}

static void add_controls(struct draw *draw)
{
    const struct pair_search *pairs = draw->pairs;
    for (size_t i = 0, added = 0; i < pairs->unit_count && added < CONTROL_LIMIT; i++)
        if (pairs->units[i].status == UNIT_HEALTHY)
            added += match(draw, i, IS_HEALTHY | IS_SAME_FAMILY, true);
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
    struct draw draw = {
        .pairs = pairs,
        .is_taken = xcalloc(pairs->unit_count + 1, sizeof(bool)),
        .cross_checks = !pairs->is_reference_given && present <= CROSS_CHECKED_UNITS,
        .pairings = xcalloc(pairs->unit_count / 2 + 1, sizeof(struct pairing)),
    };
    /* These meet each other, which frees their partners to be the control. */
    for (size_t i = 0; i < pairs->unit_count; i++)
        if (pairs->units[i].lacks_control)
            match(&draw, i, LACKS_CONTROL, false);
    if (has_healthy) {
        match_open(&draw, IS_HEALTHY | IS_NEW | IS_SAME_FAMILY);
        match_open(&draw, IS_HEALTHY | IS_NEW);
    }
    for (size_t i = 0; i < pairs->unit_count; i++)
        if (is_waiting(&draw, i))
            match(&draw, i, IS_WAITING | IS_NEW | IS_SAME_FAMILY, false);
    match_open(&draw, IS_WAITING | IS_NEW);
    match_open(&draw, IS_HEALTHY);
    match_open(&draw, IS_WAITING);
    if (has_open)
        add_controls(&draw);
    free(draw.is_taken);
    *count = draw.count;
    return draw.pairings;
}
