#include "model/percentile.h"

#include <math.h>
#include <stdlib.h>

static int compare_figures(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

double percentile_of(double *figures, size_t count, double percent)
{
    if (!count)
        return NAN;
    qsort(figures, count, sizeof(*figures), compare_figures);
    double position = percent / 100 * (double)(count - 1);
    size_t below = (size_t)position;
    double next = figures[below + 1 < count ? below + 1 : below];
    return figures[below] + (next - figures[below]) * (position - (double)below);
}
