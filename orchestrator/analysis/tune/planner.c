/*
 * Learn the noise, climb one move at a time, take back what did not help, and then prove the result
 * on fresh launches. The climb picks the luckiest of many, so none of its figures count as proof.
 */
#include <math.h>

#include "replay.h"

#define MIN_GAIN 0.02
#define PLAIN_GAIN 0.2

enum {
    MIN_NOISE_LAUNCHES = 3,
    NOISE_LAUNCHES = 4,
    REFERENCE_LAUNCHES = 4,
    DOUBTFUL_FAILURES = 2, /* in a row */
    MIN_PAIRS = 2,
    USUAL_PAIRS = 3,
    PAIRS_FOR_SLIGHT_GAIN = 5,
    ROOMY_LAUNCHES = 12, /* with time for these, one more goes to the noise */
    USUAL_LAUNCHES = 45, /* of a whole search */
};

static double pair_seconds(const struct replay *replay)
{
    return replay_seconds(replay, replay->start) + replay_seconds(replay, replay->best);
}

/* For the confirmation. A tight budget still gets its one likeliest move. */
static double reserve(const struct replay *replay)
{
    if (!replay->plan->tried_count)
        return MIN_PAIRS * pair_seconds(replay);
    bool is_slight =
        replay->best != replay->start &&
        samples_differ(&replay->noise, &replay->start->sample, &replay->best->sample).gain <
            PLAIN_GAIN;
    return (is_slight ? PAIRS_FOR_SLIGHT_GAIN : USUAL_PAIRS) * pair_seconds(replay);
}

static bool has_time(const struct replay *replay, size_t launches)
{
    double needed = (double)launches * replay_seconds(replay, replay->best) + reserve(replay);
    return !replay->has_stopped && replay->seconds_left >= needed;
}

static bool is_safe(const struct replay *replay, const struct candidate *candidate)
{
    return choice_is_safe(replay->problem, replay->traits, &candidate->choice);
}

static bool launch(struct replay *replay, struct candidate *candidate)
{
    /* If it is the cluster that has broken, the start fails too, which ends the search. */
    if (replay->failures >= DOUBTFUL_FAILURES)
        replay_launch(replay, TUNE_NOISE, replay->start, reserve(replay));
    /* The launch itself may be the first to show a network on which the choice is not safe. */
    return replay_launch(replay, TUNE_SEARCH, candidate, reserve(replay)) &&
           is_safe(replay, candidate);
}

static struct difference against_best(const struct replay *replay,
                                      const struct candidate *candidate, size_t launches)
{
    struct tune_sample reference = tune_sample_latest(&replay->best->sample, REFERENCE_LAUNCHES);
    struct tune_sample sample = tune_sample_latest(&candidate->sample, launches);
    return samples_differ(&replay->noise, &reference, &sample);
}

static bool is_gain(struct difference difference, double errors)
{
    return difference.gain > fmax(MIN_GAIN, errors * difference.error) && !difference.is_lopsided;
}

static void adopt(struct replay *replay, struct candidate *candidate)
{
    /* Going back to an earlier best must not make a loop of the way back. */
    if (!candidate->replaced && candidate != replay->start)
        candidate->replaced = replay->best;
    replay->best = candidate;
}

static void learn_noise(struct replay *replay)
{
    struct candidate *start = replay->start;
    for (size_t done = 0; done < NOISE_LAUNCHES; done++) {
        size_t wanted = done < MIN_NOISE_LAUNCHES ? MIN_NOISE_LAUNCHES - done + 1 : ROOMY_LAUNCHES;
        /* The first launch is often slow to start, so the second is what tells the cost. */
        bool fits = done == 1 ? replay->seconds_left > replay_seconds(replay, start)
                              : has_time(replay, wanted);
        if (!fits || !replay_launch(replay, TUNE_NOISE, start, 0))
            return;
    }
}

/* After a first launch. The best is launched again too, in case the cluster itself sped up. */
static bool is_better(struct replay *replay, struct candidate *candidate)
{
    struct candidate *best = replay->best;
    struct difference first = against_best(replay, candidate, 1);
    if (!is_gain(first, 1))
        return false;
    if (first.gain > PLAIN_GAIN && is_gain(first, 6))
        return true;
    if (!has_time(replay, 2))
        return is_gain(first, 2);
    if (!launch(replay, best) || !launch(replay, candidate))
        return false;
    struct tune_sample before = tune_sample_latest(&best->sample, 1);
    struct tune_sample after = tune_sample_latest(&candidate->sample, 1);
    return samples_differ(&replay->noise, &before, &after).gain > MIN_GAIN / 2 &&
           is_gain(against_best(replay, candidate, 2), 2.5);
}

/* Tries the first `count` moves. Returns the position of the last that helped, plus one, or 0. */
static size_t climb(struct replay *replay, const struct moves *moves, size_t count, bool is_first)
{
    struct tune_plan *plan = replay->plan;
    size_t last_helpful = 0;
    for (size_t i = 0; i < count && !replay->has_stopped; i++) {
        struct tune_choice choice =
            choice_after(replay->problem, &replay->best->choice, &moves->items[i]);
        struct candidate *candidate = replay_candidate(replay, &choice);
        if (candidate->sample.count || candidate->has_failed || replay_is_doomed(replay, &choice) ||
            !is_safe(replay, candidate))
            continue;
        if (has_time(replay, 1) && launch(replay, candidate) && is_better(replay, candidate)) {
            adopt(replay, candidate);
            last_helpful = i + 1;
        }
        if (is_first && !candidate->sample.count && !candidate->has_failed)
            plan->untried[plan->untried_count++] = moves->items[i];
    }
    return last_helpful;
}

/* Gives the variable a plainer value, NCCL's or the user's, unless the run is slower with that. */
static void question(struct replay *replay, size_t variable, const char *plainer)
{
    struct tune_choice choice = replay->best->choice;
    /* A forced algorithm or protocol that does no harm at these sizes still does at others. */
    bool must_help = (variable == ALGO || variable == PROTO) && !*choice.values[variable];
    choice.values[variable] = plainer;
    struct candidate *plain = replay_candidate(replay, &choice);
    struct difference difference = {0};
    if (plain->has_failed || !is_safe(replay, plain))
        return;
    for (size_t launches = 1; launches <= 2; launches++) {
        if (!has_time(replay, 1) || !launch(replay, plain))
            return;
        difference = against_best(replay, plain, launches);
        if (-difference.gain > fmax(MIN_GAIN, 3 * difference.error)) {
            if (!plainer && replay->problem->own[variable].value)
                replay->plan->harm[variable] = -difference.gain;
            return;
        }
    }
    bool is_as_good =
        -difference.gain < fmax(MIN_GAIN / 2, 1.5 * difference.error) && !difference.is_lopsided;
    if (must_help ? is_gain(difference, 2) : is_as_good)
        adopt(replay, plain);
}

/* Leaves only the changes that count, and so learns which of the user's settings hurt. */
static void trim(struct replay *replay)
{
    struct tune_choice defaults = tune_defaults(replay->problem);
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++) {
        const char *value = replay->best->choice.values[i];
        if (value && *value && defaults.values[i])
            question(replay, i, defaults.values[i]);
        if (replay->best->choice.values[i] && replay->plan->harm[i] == 0 &&
            tune_choice_changes(&replay->best->choice) > 1)
            question(replay, i, NULL);
    }
}

static void search(struct replay *replay)
{
    struct moves moves;
    moves.count = 0;
    moves_add_removals(replay->problem, &moves);
    climb(replay, &moves, moves.count, true);
    trim(replay);

    replay->plan->removals = replay->best->choice;
    replay->plan->removals_gain =
        samples_differ(&replay->noise, &replay->start->sample, &replay->best->sample).gain;

    /* Without the user's settings, NCCL may be on another transport. */
    const struct candidate *trimmed = replay->best;
    moves.count = 0;
    moves_add_settings(replay->problem, trimmed->sample.trials[0]->traits, &moves);
    size_t last_helpful = climb(replay, &moves, moves.count, true);
    if (replay->best != trimmed)
        trim(replay);

    /* A move that came before a win may help on top of it. */
    trimmed = replay->best;
    climb(replay, &moves, last_helpful ? last_helpful - 1 : 0, false);
    if (replay->best != trimmed)
        trim(replay);
}

/* Each pair reverses the order of the one before, which cancels a drift. */
static bool launch_pair(struct replay *replay, struct candidate *winner)
{
    struct tune_plan *plan = replay->plan;
    struct candidate *order[] = {replay->start, winner};
    const struct tune_trial *trials[COUNT_OF(order)];
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        size_t which = (i + plan->after.count) % 2;
        trials[which] = replay_launch(replay, TUNE_CONFIRM, order[which], 0);
        if (!trials[which])
            return false;
    }
    tune_sample_add(&plan->before, trials[0]);
    tune_sample_add(&plan->after, trials[1]);
    return true;
}

static bool confirm(struct replay *replay, struct candidate *winner)
{
    struct tune_plan *plan = replay->plan;
    plan->before.count = plan->after.count = 0;
    bool is_proven = false;
    while (plan->after.count < (is_proven ? USUAL_PAIRS : TUNE_MAX_SAMPLE) &&
           replay->seconds_left >= pair_seconds(replay) && launch_pair(replay, winner)) {
        struct difference difference = samples_differ(&replay->noise, &plan->before, &plan->after);
        plan->gain = difference.gain;
        plan->needed_gain = fmax(fmax(MIN_GAIN, noise_level(&replay->noise)),
                                 pairs_chance_gain(&replay->noise, &plan->before, &plan->after));
        if (plan->after.count < MIN_PAIRS)
            continue;
        is_proven = plan->gain > plan->needed_gain && !difference.is_lopsided;
        if (plan->gain < MIN_GAIN / 2)
            break;
    }
    return is_proven && !winner->has_failed;
}

static enum tune_verdict prove(struct replay *replay)
{
    for (struct candidate *winner = NULL;
         replay->best != replay->start && replay->best != winner;) {
        winner = replay->best;
        if (confirm(replay, winner))
            return TUNE_IMPROVED;
    }
    struct tune_plan *plan = replay->plan;
    if (replay->best == replay->start)
        plan->after.count = 0;
    if (!plan->after.count)
        plan->before = replay->start->sample;
    return plan->tried_count || !plan->untried_count ? TUNE_START_IS_BEST : TUNE_BUDGET_TOO_SHORT;
}

/* Whether the user's own settings are what breaks the run. */
static void try_defaults(struct replay *replay)
{
    struct tune_choice defaults = tune_defaults(replay->problem);
    replay->has_stopped = false;
    if (tune_choice_changes(&defaults) && !replay->start->sample.count)
        replay->plan->defaults_work =
            replay_launch(replay, TUNE_SEARCH, replay_candidate(replay, &defaults), 0);
}

void tune_plan_next(const struct tune_problem *problem, const struct tune_trial *trials,
                    size_t count, struct tune_plan *plan)
{
    *plan = (struct tune_plan){.stage = TUNE_DONE, .verdict = TUNE_BUDGET_TOO_SHORT};
    AUTO(replay) replay = {.problem = problem,
                           .plan = plan,
                           .trials = trials,
                           .trials_left = count,
                           .seconds_left = problem->budget_seconds};
    replay.start = replay.best = replay_candidate(&replay, &(struct tune_choice){0});
    learn_noise(&replay);
    if (replay.start->sample.count >= MIN_NOISE_LAUNCHES) {
        search(&replay);
        plan->verdict = prove(&replay);
    }
    if (replay.start->has_failed) {
        plan->verdict = TUNE_START_FAILS;
        try_defaults(&replay);
    }
    if (plan->stage == TUNE_DONE)
        plan->choice = replay.best->choice;
    plan->noise = noise_level(&replay.noise);
    size_t launches =
        plan->verdict == TUNE_BUDGET_TOO_SHORT ? USUAL_LAUNCHES : 2 * plan->untried_count;
    plan->missing_seconds = (double)launches * replay_seconds(&replay, replay.best);
}
