#include "retest.h"

#include <math.h>

#include "common/memory.h"
#include "model/percentile.h"

/* Of twelve figures that differ only by chance, the controls are the best six once in 924 times. */
#define LEAST_TRIES 6
#define MOST_TRIES 14
/* A suspect that has kept up with so many controls is not worth more time. */
#define TRIES_TO_GIVE_UP 2
/* So many further tries make up for a disturbed control, and keep those odds. */
#define TRIES_PER_MISS 2
#define MOST_MISSES 2

struct figures {
    size_t suspect_count;
    size_t control_count;
    double best;
    double ceiling;
    double suspects[MOST_TRIES];
    double controls[MOST_TRIES];
};

static bool is_same(struct accusation one, struct accusation other)
{
    return one.kind == other.kind && one.parts[0] == other.parts[0] &&
           one.parts[1] == other.parts[1];
}

static struct figures collect(const struct planner *planner, struct accusation accusation,
                              double scale)
{
    struct figures figures = {0};
    for (size_t i = 0; i < planner->known; i++) {
        const struct sample *sample = &planner->state->samples[i];
        if (sample->stage != STAGE_RETEST || sample->outcome == SAMPLE_VOID ||
            !is_same(sample->accusation, accusation))
            continue;
        struct figure figure = sample_figure(sample);
        if (!sample->is_control && figures.suspect_count < MOST_TRIES) {
            figures.suspects[figures.suspect_count++] = figure.busbw;
            figures.best = fmax(figures.best, figure.busbw);
            figures.ceiling = fmax(figures.ceiling, figure_ceiling(figure));
        } else if (sample->is_control && figures.control_count < MOST_TRIES) {
            figures.controls[figures.control_count++] = figure.busbw * scale;
        }
    }
    return figures;
}

/* Timings that wander stay low for a while by chance, and either side's scatter shows that. */
static bool is_beyond_noise(struct figures *figures, double healthy_busbw)
{
    double loss = sure_loss_among(figures->controls, figures->control_count);
    if (figures->best > 0)
        loss = fmax(loss, sure_loss_among(figures->suspects, figures->suspect_count));
    return is_slower(figures->ceiling, healthy_busbw, loss);
}

static enum retest_result decide(const struct planner *planner, struct figures *figures,
                                 double healthy_busbw, double reference_busbw)
{
    size_t tries = figures->control_count;
    if (healthy_busbw == 0)
        return RETEST_UNSURE;
    bool is_tolerated =
        planner_tolerates(planner, figures->best, fmax(healthy_busbw, reference_busbw));
    if (is_tolerated && (planner->state->depth == SEARCH_BRIEF ||
                         reference_sure_loss(planner->reference) > TOLERATED_LOSS))
        return RETEST_HEALTHY;
    if ((is_tolerated || planner->state->depth == SEARCH_EXACT) &&
        !is_slower(figures->best, healthy_busbw, LEAST_LOSS) &&
        !is_slower(figures->best, reference_busbw, reference_harmless_loss(planner->reference)))
        return RETEST_HEALTHY;
    size_t misses = 0;
    for (size_t i = 0; i < tries; i++)
        misses += !is_slower(figures->best, figures->controls[i], LEAST_LOSS / 2);
    size_t needed = LEAST_TRIES + misses * TRIES_PER_MISS;
    if (tries >= needed && is_beyond_noise(figures, healthy_busbw))
        return RETEST_SLOW;
    bool keeps_up =
        tries >= TRIES_TO_GIVE_UP &&
        !is_slower(figures->best, percentile_of(figures->controls, tries, 100), LEAST_LOSS);
    if (keeps_up || tries == MOST_TRIES || misses > MOST_MISSES)
        return is_tolerated ? RETEST_HEALTHY : RETEST_UNSURE;
    return RETEST_PENDING;
}

struct retest retest_read(const struct planner *planner, struct accusation accusation,
                          double reference_busbw, double scale)
{
    struct figures figures = collect(planner, accusation, scale);
    struct retest retest = {accusation, RETEST_PENDING, .busbw = figures.best};
    if (figures.suspect_count != figures.control_count) {
        retest.is_control_next = figures.control_count < figures.suspect_count;
        retest.tries = retest.is_control_next ? figures.control_count : figures.suspect_count;
        return retest;
    }
    retest.tries = figures.control_count;
    /* The order has no period, so a disturbance that has one cannot keep to one side. */
    retest.is_control_next = __builtin_parityl(retest.tries);
    if (retest.tries) {
        retest.healthy_busbw = percentile_of(figures.controls, retest.tries, 50);
        retest.result = decide(planner, &figures, retest.healthy_busbw, reference_busbw);
    }
    return retest;
}

void retest_plan(struct planner *planner, const struct retest *retest, const struct member *suspect,
                 const struct member *control, size_t size)
{
    struct member *members = planner_add(planner, STAGE_RETEST, size);
    for (size_t i = 0; i < size; i++) {
        members[i] = retest->is_control_next ? control[i] : suspect[i];
        planner->is_busy[suspect[i].host] = planner->is_busy[control[i].host] = true;
    }
    struct sample *sample = &planner->state->samples[planner->state->sample_count - 1];
    sample->accusation = retest->accusation;
    sample->is_control = retest->is_control_next;
}

/* The first free healthy host after `start`: on that switch, unless it has no other healthy one. */
static bool find_partner(const struct planner *planner, const size_t taken[2], size_t start,
                         size_t switch_id, size_t *partner)
{
    const struct isolate_state *state = planner->state;
    bool has_neighbour = false;
    for (int is_anywhere = 0; is_anywhere < 2 && !has_neighbour; is_anywhere++) {
        for (size_t step = 1; step <= state->host_count; step++) {
            *partner = (start + step) % state->host_count;
            if (!planner->is_healthy[*partner] || *partner == taken[0] || *partner == taken[1] ||
                (!is_anywhere && state->hosts[*partner].switch_id != switch_id))
                continue;
            has_neighbour = true;
            if (!planner->is_busy[*partner])
                return true;
        }
    }
    return false;
}

/* The partners change with each try, so that the controls show how much healthy hosts differ. */
void retest_plan_pairs(struct planner *planner, const struct retest *retest, size_t host,
                       size_t partner_switch)
{
    size_t partner;
    size_t other;
    if (!planner->is_busy[host] &&
        find_partner(planner, (size_t[]){host, host}, host + retest->tries, partner_switch,
                     &partner) &&
        find_partner(planner, (size_t[]){host, partner}, partner,
                     planner->state->hosts[partner].switch_id, &other))
        retest_plan(planner, retest, (struct member[]){{host, EVERY_GPU}, {partner, EVERY_GPU}},
                    (struct member[]){{other, EVERY_GPU}, {partner, EVERY_GPU}}, 2);
}
