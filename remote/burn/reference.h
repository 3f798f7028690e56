/*
 * The processor's own check of a whole product C = A * transposed B, by Freivalds' method: for a
 * vector x of random signs, C x must be A (transposed B x). That costs the square of the size, and
 * not the cube. It goes row by row, so that its caller can keep the GPU busy meanwhile.
 */
#pragma once

#include <stdbool.h>

#include "values.h"

enum {
    MAX_SIZE = 8192
};

struct reference {
    enum value_type type;
    size_t size;
    struct pattern a, b;
    double tolerance; /* squared, as a share of the sum of a row's squared terms */
    double signs[MAX_SIZE];
    double sums[MAX_SIZE]; /* of B's columns, with those signs */
    double squares[MAX_SIZE];
    double row[MAX_SIZE];
    uint64_t digest; /* of the rows of C so far */
};

/* For matrices of the patterns with `number`, and the next. */
void reference_start(struct reference *reference, enum value_type type, enum value_range range,
                     size_t size, uint64_t number);

/* First for each row of B; and then for each row of C, with its values. */
void reference_add_row(struct reference *reference, size_t row);
bool reference_accepts_row(struct reference *reference, size_t row, const void *results);

/* Any change of one word changes the digest. */
static inline uint64_t digest_add(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * PATTERN_FACTOR_1;
    return digest ^ digest >> 32;
}
