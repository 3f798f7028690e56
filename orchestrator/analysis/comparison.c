#include "analysis/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/percentile.h"

enum {
    SMALLEST_LARGE = 256 << 10,
    ALWAYS_LARGE = 64 << 20,
    LARGE_RANGE = 8, /* a sweep's large sizes are within this factor of its last */
    MEDIUM = 1 << 20,
    PIECE_BYTES = 16,
    STEADY_HOST_US = 2000, /* a shorter call through MPI times the CPU's scheduler */
};

static const double large_floor = 0.10;
static const double medium_floor = 0.20;
static const double small_floor = 0.30;

static const double deviation_per_mad = 1.4826; /* of a normal distribution */

static bool differ(const char *one, const char *other)
{
    return one && other && strcmp(one, other) != 0;
}

const char *comparison_obstacle(const struct result *one, const struct result *other)
{
    if (one->backend != other->backend)
        return "backend";
    if (differ(result_collective(one), result_collective(other)))
        return "collective";
    return differ(result_datatype(one), result_datatype(other)) ? "datatype" : NULL;
}

static const struct row *row_like(const struct result *result, const struct row *wanted)
{
    for (size_t i = 0; i < result->row_count; i++)
        if (result->rows[i].bytes == wanted->bytes &&
            strcmp(result->rows[i].variant, wanted->variant) == 0)
            return &result->rows[i];
    return NULL;
}

/* A size that is shared out is rounded down to 16 bytes a rank, so it depends on their number. */
static const struct row *counterpart(const struct result *before, const struct result *after,
                                     const struct row *wanted)
{
    const struct row *same = row_like(before, wanted);
    double rounding =
        fmin(PIECE_BYTES * fmax(before->ranks, after->ranks), (double)wanted->bytes / 8);
    for (size_t i = 0; i < before->row_count && !same && before->ranks != after->ranks; i++)
        if (fabs((double)before->rows[i].bytes - (double)wanted->bytes) < rounding &&
            strcmp(before->rows[i].variant, wanted->variant) == 0)
            same = &before->rows[i];
    return same;
}

static double change_of(const struct cell *before, const struct cell *after, bool by_time)
{
    if (by_time && before->time_us > 0 && after->time_us > 0)
        return before->time_us / after->time_us - 1;
    return before->busbw > 0 ? after->busbw / before->busbw - 1 : NAN;
}

/* A run of one rank has no busbw, and nccl-tests rounds a small size's to one digit or none. */
static bool is_coarse(const struct result *result, const struct row *row)
{
    return row->out_of_place.busbw == 0 || (result->program && row->out_of_place.busbw < 1);
}

/* Gathers one figure of this size from the repeats. The caller frees the array. */
static double *repeated(const struct side *side, const struct row *wanted,
                        double (*figure_of)(const struct row *), size_t *count)
{
    double *figures = xcalloc(side->repeat_count + 1, sizeof(*figures));
    *count = 0;
    for (size_t i = 0; i < side->repeat_count; i++) {
        const struct row *row = row_like(side->repeats[i], wanted);
        if (row && figure_of(row) > 0)
            figures[(*count)++] = figure_of(row);
    }
    return figures;
}

static double time_out_of_place(const struct row *row)
{
    return row->out_of_place.time_us;
}

static double time_in_place(const struct row *row)
{
    return row->in_place.time_us;
}

static void take_median(const struct side *side, const struct row *row,
                        double (*time_of)(const struct row *), struct cell *cell)
{
    size_t count;
    AUTO_FREE double *times = repeated(side, row, time_of, &count);
    double median = percentile_of(times, count, 50);
    if (median > 0 && cell->time_us > 0) {
        cell->busbw *= cell->time_us / median;
        cell->time_us = median;
    }
}

static struct row row_of_side(const struct side *side, const struct row *own)
{
    struct row row = *own;
    if (side->is_median) {
        take_median(side, own, time_out_of_place, &row.out_of_place);
        take_median(side, own, time_in_place, &row.in_place);
    }
    return row;
}

/* One repeat's relative standard deviation, estimated so that an outlier does not count. */
static double deviation_of(const struct side *side, const struct row *wanted)
{
    size_t count;
    AUTO_FREE double *times = repeated(side, wanted, time_out_of_place, &count);
    double median = percentile_of(times, count, 50);
    for (size_t i = 0; i < count; i++)
        times[i] = fabs(times[i] / median - 1);
    return count < FEWEST_REPEATS ? 0 : deviation_per_mad * percentile_of(times, count, 50);
}

/* The variance of the side's figure, in units of one repeat's. */
static double variance_share(const struct side *side)
{
    return side->is_median ? M_PI_2 / (double)side->repeat_count : 1;
}

/* Three standard deviations of the difference. */
static double noise_of_repeats(const struct side *before, const struct side *after,
                               const struct size_change *size)
{
    return 3 * fmax(deviation_of(before, &size->before), deviation_of(after, &size->after)) *
           sqrt(variance_share(before) + variance_share(after));
}

/* Out of place and in place measure the same change twice, so their disagreement is noise. */
static double noise_of_halves(const struct comparison *comparison, bool is_large)
{
    AUTO_FREE double *gaps = xcalloc(comparison->count + 1, sizeof(*gaps));
    size_t count = 0;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct size_change *size = &comparison->sizes[i];
        double gap = fabs(log1p(size->out_of_place) - log1p(size->in_place));
        if (size->is_large == is_large && isfinite(gap))
            gaps[count++] = gap;
    }
    return count ? percentile_of(gaps, count, 50) : 0;
}

static double lesser_loss(const struct size_change *size)
{
    return -fmax(size->out_of_place, size->in_place);
}

static void weigh_sizes(struct comparison *comparison, const struct side *before,
                        const struct side *after)
{
    const double halves[] = {noise_of_halves(comparison, false), noise_of_halves(comparison, true)};
    size_t large = 0;
    size_t masked = 0;
    for (size_t i = 0; i < comparison->count; i++) {
        struct size_change *size = &comparison->sizes[i];
        double measured = fmax(halves[size->is_large], noise_of_repeats(before, after, size));
        double floor = size->is_large                ? large_floor
                       : size->after.bytes >= MEDIUM ? medium_floor
                                                     : small_floor;
        size->noise = fmax(floor, -expm1(-measured)); /* as a loss, which stays below 100% */
        size->is_compared = size->is_large || before->result->backend != BACKEND_HOST;
        if (size->is_compared && lesser_loss(size) > size->noise)
            size->trend = TREND_SLOWER;
        else if (size->is_compared && fmin(size->out_of_place, size->in_place) > size->noise)
            size->trend = TREND_FASTER;
        comparison->compared += size->is_compared;
        comparison->slower += size->trend == TREND_SLOWER;
        large += size->is_large;
        masked += size->is_large && size->trend == TREND_SAME && lesser_loss(size) > large_floor;
    }
    comparison->is_doubtful =
        (masked && 2 * masked >= large) ||
        (large && comparison->sizes[comparison->count - 1].trend == TREND_SLOWER);
}

/* One size alone may have met a passing disturbance, so it takes neighbours or a clear margin. */
static const struct size_change *find_regression(const struct comparison *comparison)
{
    const struct size_change *worst = NULL;
    bool has_regressed = false;
    size_t in_a_row = 0;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct size_change *size = &comparison->sizes[i];
        in_a_row = size->trend == TREND_SLOWER ? in_a_row + 1 : 0;
        if (!in_a_row)
            continue;
        bool follows_large = i && size[-1].is_large;
        bool is_last = i + 1 == comparison->count;
        has_regressed |=
            in_a_row >= 3 || (in_a_row == 2 && follows_large) ||
            (is_last && size->is_large && (!follows_large || lesser_loss(size) > 2 * size->noise));
        if (!worst || lesser_loss(size) > lesser_loss(worst))
            worst = size;
    }
    return has_regressed ? worst : NULL;
}

struct comparison comparison_make(const struct side *before, const struct side *after)
{
    struct comparison comparison = {0};
    uint64_t largest = 0;
    for (size_t i = 0; i < after->result->row_count; i++) {
        const struct row *new = &after->result->rows[i];
        const struct row *old = counterpart(before->result, after->result, new);
        if (!old || row_like(after->result, new) != new)
            continue;
        bool by_time =
            before->result->ranks == after->result->ranks && is_coarse(before->result, old);
        struct size_change size = {.before = row_of_side(before, old),
                                   .after = row_of_side(after, new)};
        size.out_of_place = change_of(&size.before.out_of_place, &size.after.out_of_place, by_time);
        size.in_place = change_of(&size.before.in_place, &size.after.in_place, by_time);
        if (!new->bytes || !isfinite(size.out_of_place))
            continue;
        *APPEND(comparison.sizes, comparison.count) = size;
        largest = new->bytes > largest ? new->bytes : largest;
    }
    for (size_t i = 0; i < comparison.count; i++) {
        const struct row *row = &comparison.sizes[i].before;
        uint64_t other = comparison.sizes[i].after.bytes;
        uint64_t bytes = row->bytes > other ? row->bytes : other;
        comparison.sizes[i].is_large = bytes >= SMALLEST_LARGE &&
                                       (bytes >= ALWAYS_LARGE || bytes >= largest / LARGE_RANGE) &&
                                       (before->result->backend != BACKEND_HOST ||
                                        row->out_of_place.time_us >= STEADY_HOST_US);
    }
    weigh_sizes(&comparison, before, after);
    comparison.ranks_differ = before->result->ranks != after->result->ranks;
    comparison.worst = comparison.ranks_differ ? NULL : find_regression(&comparison);
    return comparison;
}

void comparison_release(struct comparison *comparison)
{
    free(comparison->sizes);
}
