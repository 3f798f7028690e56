#include "statistics.h"

#include <math.h>
#include <stdlib.h>

/* A few launches can agree by luck. */
#define MIN_NOISE 0.002
#define SIZE_DEVIATIONS 3
#define SLIGHT_LOSS 0.01

static double trial_gain(const struct tune_trial *before, const struct tune_trial *after)
{
    double sum = 0;
    for (size_t i = 0; i < before->size_count; i++)
        sum += before->log_times[i] - after->log_times[i];
    return sum / (double)before->size_count;
}

/* By successive differences, which a slow drift inflates less than it would a variance. */
void noise_learn(struct noise *noise, const struct tune_trial *earlier,
                 const struct tune_trial *repeat)
{
    if (!noise->size_squares)
        noise->size_squares = xcalloc(repeat->size_count, sizeof(*noise->size_squares));
    noise->repeats++;
    noise->squares += pow(trial_gain(earlier, repeat), 2) / 2;
    for (size_t i = 0; i < repeat->size_count; i++)
        noise->size_squares[i] += pow(earlier->log_times[i] - repeat->log_times[i], 2) / 2;
}

double noise_level(const struct noise *noise)
{
    return noise->repeats ? fmax(sqrt(noise->squares / (double)noise->repeats), MIN_NOISE) : 0;
}

void noise_release(struct noise *noise)
{
    free(noise->size_squares);
}

void tune_sample_add(struct tune_sample *sample, const struct tune_trial *trial)
{
    if (sample->count == TUNE_MAX_SAMPLE)
        *sample = tune_sample_latest(sample, TUNE_MAX_SAMPLE - 1);
    sample->trials[sample->count++] = trial;
}

struct tune_sample tune_sample_latest(const struct tune_sample *sample, size_t count)
{
    struct tune_sample latest = {.count = count < sample->count ? count : sample->count};
    for (size_t i = 0; i < latest.count; i++)
        latest.trials[i] = sample->trials[sample->count - latest.count + i];
    return latest;
}

static double mean_log_time(const struct tune_sample *sample, size_t size)
{
    double sum = 0;
    for (size_t i = 0; i < sample->count; i++)
        sum += sample->trials[i]->log_times[size];
    return sum / (double)sample->count;
}

double tune_sample_time(const struct tune_sample *sample, size_t size)
{
    return exp(mean_log_time(sample, size));
}

struct difference samples_differ(const struct noise *noise, const struct tune_sample *before,
                                 const struct tune_sample *after)
{
    size_t sizes = before->trials[0]->size_count;
    double spread = sqrt(1 / (double)before->count + 1 / (double)after->count);
    struct difference difference = {.error = noise_level(noise) * spread};
    double worst_loss = 0;
    for (size_t i = 0; i < sizes; i++) {
        double gain = mean_log_time(before, i) - mean_log_time(after, i);
        double level = noise->repeats ? sqrt(noise->size_squares[i] / (double)noise->repeats) : 0;
        difference.gain += gain / (double)sizes;
        worst_loss = fmax(worst_loss, -gain - SIZE_DEVIATIONS * level * spread);
    }
    difference.is_lopsided = worst_loss > fmax(difference.gain / 2, SLIGHT_LOSS);
    return difference;
}

/* Student's t that is exceeded with a probability of 0.001, by degrees of freedom. */
static double critical_t(size_t degrees)
{
    static const double table[] = {318.3, 318.3, 22.33, 10.21, 7.17, 5.89, 5.21,
                                   4.79,  4.50,  4.30,  4.14,  4.02, 3.93, 3.85,
                                   3.79,  3.73,  3.69,  3.65,  3.61, 3.58, 3.55};
    return table[degrees < COUNT_OF(table) ? degrees : COUNT_OF(table) - 1];
}

double pairs_chance_gain(const struct noise *noise, const struct tune_sample *before,
                         const struct tune_sample *after)
{
    struct difference difference = samples_differ(noise, before, after);
    double pairs = (double)after->count;
    double squares = 0;
    for (size_t i = 0; i < after->count; i++)
        squares += pow(trial_gain(before->trials[i], after->trials[i]) - difference.gain, 2);
    /* The winner may be less steady than the rest. */
    double own_error = pairs > 1 ? sqrt(squares / (pairs - 1) / pairs) : 0;
    /* Successive differences overlap, so three of them are worth about two independent ones. */
    return critical_t((2 * noise->repeats + 2) / 3) * fmax(difference.error, own_error);
}
