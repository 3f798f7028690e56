#include "norm.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/percentile.h"
#include "common/memory.h"

#define GROSS_LOSS 0.2
#define ANCHOR_LOSS 0.08
#define PASSES 3
#define HARMLESS_DEVIATIONS 2.5
#define SURE_DEVIATIONS 3
/* For a normal distribution, the standard deviation over the median absolute deviation. */
#define DEVIATIONS_PER_MEDIAN 1.4826
#define STEADY_SPREAD 0.02 /* so much is noise, which the limits allow for, and no disturbance */
#define GREATEST_SPREAD 0.9

static int compare_descending(const void *left, const void *right)
{
    double first = *(const double *)left;
    double second = *(const double *)right;
    return (first < second) - (first > second);
}

double norm_anchor(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), compare_descending);
    return count ? values[count / 8] : 0;
}

/* Of absolute deviations. Their median is proof against outliers, but rough where they are few. */
static double standard_deviation(double *deviations, size_t count)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += deviations[i] * deviations[i];
    return fmin(DEVIATIONS_PER_MEDIAN * percentile_of(deviations, count, 50),
                sqrt(squares / (double)count));
}

/* A few figures can agree by chance, and then each one's own spread shows the noise. */
static double estimate_noise(double *values, double *spreads, struct norm norm)
{
    for (size_t i = 0; i < norm.count; i++)
        values[i] = fabs(values[i] / norm.busbw - 1);
    return fmax(standard_deviation(values, norm.count), percentile_of(spreads, norm.count, 50));
}

static struct norm norm_near(const struct entry *entries, size_t count, double anchor, double loss)
{
    double *values = xcalloc(count + 1, sizeof(*values));
    double *spreads = xcalloc(count + 1, sizeof(*spreads));
    struct norm norm = {0};
    for (size_t i = 0; i < count; i++) {
        struct figure figure = entries[i].figure;
        if (figure.busbw > 0 && !is_slower(figure.busbw, anchor, GROSS_LOSS) &&
            !is_slower(entries[i].proven_busbw, anchor, loss)) {
            values[norm.count] = figure.busbw;
            spreads[norm.count++] = figure.spread;
        }
    }
    if (norm.count) {
        norm.busbw = percentile_of(values, norm.count, 50);
        norm.noise = estimate_noise(values, spreads, norm);
    }
    free(spreads);
    free(values);
    return norm;
}

/* Starting from the top flatters noisy figures, so it starts again from what it found. */
struct norm norm_of(const struct entry *entries, size_t count, double anchor)
{
    struct norm norm = {.busbw = anchor};
    for (int pass = 0; pass < PASSES; pass++)
        norm = norm_near(entries, count, norm.busbw, fmax(ANCHOR_LOSS, norm_harmless_loss(norm)));
    return norm;
}

double norm_harmless_loss(struct norm norm)
{
    return fmin(GROSS_LOSS, fmax(LEAST_LOSS, HARMLESS_DEVIATIONS * norm.noise));
}

double norm_sure_loss(struct norm norm)
{
    return fmax(LEAST_LOSS, SURE_DEVIATIONS * norm.noise);
}

/* On a log scale, so that no scatter is too wide for a great enough loss to show. */
double sure_loss_among(double *figures, size_t count)
{
    double median = percentile_of(figures, count, 50);
    if (!(median > 0))
        return 1;
    AUTO_FREE double *deviations = xcalloc(count, sizeof(*deviations));
    for (size_t i = 0; i < count; i++)
        deviations[i] = fabs(log(fmax(figures[i] / median, DBL_MIN)));
    return fmax(LEAST_LOSS, 1 - exp(-SURE_DEVIATIONS * standard_deviation(deviations, count)));
}

bool is_slower(double busbw, double than, double loss)
{
    return busbw < than * (1 - loss);
}

double figure_ceiling(struct figure figure)
{
    return figure.busbw / (1 - fmin(fmax(0, figure.spread - STEADY_SPREAD), GREATEST_SPREAD));
}
