/* Whether a result is slower than an earlier one by more than the noise. */
#pragma once

#include "model/result.h"

enum {
    FEWEST_REPEATS = 3
};

/* A result, and the repeats of the soak that it is one of, if any. */
struct side {
    const struct result *result;
    const struct result *const *repeats;
    size_t repeat_count;
    bool is_median; /* the repeats' median stands for the result */
};

enum trend {
    TREND_SAME,
    TREND_SLOWER,
    TREND_FASTER,
};

/* Changes and noise are fractions: -0.25 is a loss of a quarter. */
struct size_change {
    struct row before;
    struct row after;
    double out_of_place;
    double in_place; /* NAN: not measured */
    double noise;
    bool is_large;
    bool is_compared; /* else it is too unsteady to say anything */
    enum trend trend;
};

struct comparison {
    struct size_change *sizes; /* those that both have */
    size_t count;
    size_t compared;
    size_t slower;
    bool ranks_differ;               /* so the figures tell nothing, and nothing is a regression */
    bool is_doubtful;                /* large sizes lost, but not clearly enough for a regression */
    const struct size_change *worst; /* NULL unless there is a regression */
};

/* What makes the two incomparable, such as "collective", or NULL. */
const char *comparison_obstacle(const struct result *one, const struct result *other);

struct comparison comparison_make(const struct side *before, const struct side *after);
void comparison_release(struct comparison *comparison);
