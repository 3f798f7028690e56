/*
 * Inputs whose correct result is known bit for bit, whatever the order of reduction.
 *
 * A buffer repeats one tile of pseudo-random elements, from some phase on. The tile's length is
 * odd, so a chunk that lands a power of two away from its place meets other values.
 */
#pragma once

#include <stddef.h>

#include "shape.h"

#define PATTERN_PERIOD ((size_t)131063) /* elements */

/* One rank's tiles. They do not depend on the shape's count or root. */
struct pattern {
    char *input;
    char *expected;
    char *poison;  /* differs from `expected` everywhere */
    size_t length; /* that is made so far */
};

/* Makes each tile as far as element `end`, or whole if that lies beyond. A pattern starts zeroed.
 */
void pattern_extend(struct pattern *pattern, const struct shape *shape, int rank, size_t end);
void pattern_release(struct pattern *pattern);

/* Where in the tile a rank's input starts. Each `round` gives other data. */
size_t pattern_input_phase(const struct shape *shape, int rank, unsigned round);

/* The same for block number `block` of what `rank` must receive. */
size_t pattern_expected_phase(const struct shape *shape, int rank, int block, unsigned round);

/* How many of `count` elements differ from the tile repeated from `phase`. */
size_t pattern_count_wrong(const char *tile, enum datatype datatype, size_t phase, const char *data,
                           size_t count);
