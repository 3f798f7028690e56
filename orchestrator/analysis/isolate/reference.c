#include "reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "common/memory.h"
#include "model/percentile.h"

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

double reference_anchor(double *values, size_t count)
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
static double estimate_noise(double *values, double *spreads, struct reference reference)
{
    for (size_t i = 0; i < reference.count; i++)
        values[i] = fabs(values[i] / reference.busbw - 1);
    return fmax(standard_deviation(values, reference.count),
                percentile_of(spreads, reference.count, 50));
}

static struct reference reference_near(const struct reference_entry *entries, size_t count,
                                       double anchor, double loss)
{
    AUTO_FREE double *values = xcalloc(count + 1, sizeof(*values));
    AUTO_FREE double *spreads = xcalloc(count + 1, sizeof(*spreads));
    struct reference reference = {0};
    for (size_t i = 0; i < count; i++) {
        struct figure figure = entries[i].figure;
        if (figure.busbw > 0 && !is_slower(figure.busbw, anchor, GROSS_LOSS) &&
            !is_slower(entries[i].proven_busbw, anchor, loss)) {
            values[reference.count] = figure.busbw;
            spreads[reference.count++] = figure.spread;
        }
    }
    if (reference.count) {
        reference.busbw = percentile_of(values, reference.count, 50);
        reference.noise = estimate_noise(values, spreads, reference);
    }
    return reference;
}

/* Starting from the top flatters noisy figures, so it starts again from what it found. */
struct reference reference_of(const struct reference_entry *entries, size_t count, double anchor)
{
    struct reference reference = {.busbw = anchor};
    for (int pass = 0; pass < PASSES; pass++)
        reference = reference_near(entries, count, reference.busbw,
                                   fmax(ANCHOR_LOSS, reference_harmless_loss(reference)));
    return reference;
}

double reference_harmless_loss(struct reference reference)
{
    return fmin(GROSS_LOSS, fmax(LEAST_LOSS, HARMLESS_DEVIATIONS * reference.noise));
}

double reference_sure_loss(struct reference reference)
{
    return fmax(LEAST_LOSS, SURE_DEVIATIONS * reference.noise);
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
