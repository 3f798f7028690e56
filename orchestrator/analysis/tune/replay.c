#include "replay.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A launch that takes this many times as long as the start's, and this much more, has hung. */
#define HANG_FACTOR 3
#define HANG_SECONDS 8
#define DURATION_MARGIN 1.1

struct candidate *replay_candidate(struct replay *replay, const struct tune_choice *choice)
{
    for (struct candidate *known = replay->candidates; known; known = known->next)
        if (choice_contains(&known->choice, choice) && choice_contains(choice, &known->choice))
            return known;
    struct candidate *candidate = xcalloc(1, sizeof(*candidate));
    *candidate = (struct candidate){.choice = *choice, .next = replay->candidates};
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT && replay->best; i++) {
        const char *old = replay->best->choice.values[i];
        if (choice->values[i] && (!old || strcmp(old, choice->values[i]) != 0))
            candidate->novelty.values[i] = choice->values[i];
    }
    return replay->candidates = candidate;
}

bool replay_is_doomed(const struct replay *replay, const struct tune_choice *choice)
{
    for (const struct candidate *known = replay->candidates; known; known = known->next)
        if (known->has_failed && choice_contains(choice, &known->novelty) &&
            !choice_contains(&replay->best->choice, &known->novelty))
            return true;
    return false;
}

double replay_seconds(const struct replay *replay, const struct candidate *candidate)
{
    const struct tune_sample *sample =
        candidate->sample.count ? &candidate->sample : &replay->best->sample;
    return sample->count ? sample->trials[sample->count - 1]->seconds * DURATION_MARGIN : 0;
}

static double hang_seconds(const struct replay *replay, const struct candidate *candidate)
{
    const struct tune_sample *start = &replay->start->sample;
    double longest = 0;
    for (size_t i = 0; i < start->count; i++)
        longest = fmax(longest, start->trials[i]->seconds);
    /* What has worked before gets more time: dropping it for a hiccup costs more. */
    double factor = candidate->sample.count ? 3 : 1;
    return start->count ? (HANG_FACTOR * longest + HANG_SECONDS) * factor : INFINITY;
}

static void take_failure(struct replay *replay, struct candidate *candidate)
{
    candidate->has_failed = true;
    replay->failures++;
    replay->has_stopped = replay->start->has_failed;
    while (replay->best->has_failed && replay->best->replaced)
        replay->best = replay->best->replaced;
}

static void take_times(struct replay *replay, struct candidate *candidate,
                       const struct tune_trial *trial)
{
    struct tune_sample *sample = &candidate->sample;
    replay->traits |= trial->traits;
    replay->failures = 0;
    if (replay->start->sample.count)
        replay->plan->latest_gain = samples_differ(&replay->noise, &replay->start->sample,
                                                   &(struct tune_sample){{trial}, 1})
                                        .gain;
    if (sample->count)
        noise_learn(&replay->noise, sample->trials[sample->count - 1], trial);
    else if (candidate != replay->start)
        replay->plan->tried_count++;
    tune_sample_add(sample, trial);
}

const struct tune_trial *replay_launch(struct replay *replay, enum tune_stage stage,
                                       struct candidate *candidate, double reserve)
{
    double hang = hang_seconds(replay, candidate);
    double available = replay->seconds_left - reserve;
    if (replay->has_stopped || available <= 0)
        return NULL;
    if (!replay->trials_left) {
        replay->plan->stage = stage;
        replay->plan->choice = candidate->choice;
        replay->plan->limit_seconds = fmin(hang, available);
        replay->plan->is_limit_short = available < hang;
        replay->has_stopped = true;
        return NULL;
    }
    const struct tune_trial *trial = replay->trials++;
    replay->trials_left--;
    replay->seconds_left -= trial->seconds;
    if (trial->outcome == TUNE_MEASURED) {
        take_times(replay, candidate, trial);
        return trial;
    }
    /* The run's own timeout may have ended it before the budget did. */
    if (trial->outcome != TUNE_TIMED_OUT || available >= hang || trial->seconds < available) {
        replay->plan->tried_count += candidate != replay->start && !candidate->sample.count;
        take_failure(replay, candidate);
    }
    return NULL;
}

void replay_release(struct replay *replay)
{
    while (replay->candidates) {
        struct candidate *next = replay->candidates->next;
        free(replay->candidates);
        replay->candidates = next;
    }
    noise_release(&replay->noise);
}
