/* Pseudo-random contents for memory, which the processor and kernels/pattern.ptx make alike. */
#pragma once

#include <stdint.h>

#include "kernels/shapes.h"

struct pattern {
    uint64_t first; /* the place in the sequence of word 0 */
    uint64_t mask;  /* the bits that are random */
    uint64_t base;  /* the bits that are then flipped */
};

/* Patterns of different numbers share no part of the sequence. */
static inline struct pattern pattern_numbered(uint64_t number)
{
    return (struct pattern){(number + 1) << 40, UINT64_MAX, 0};
}

static inline uint64_t pattern_word(const struct pattern *pattern, uint64_t index)
{
    uint64_t word = (pattern->first + index) * PATTERN_FACTOR_1;
    word = (word ^ word >> 32) * PATTERN_FACTOR_2;
    return ((word ^ word >> 32) & pattern->mask) ^ pattern->base;
}

/* What the kernels add up. */
struct tally {
    uint64_t wrong;
    uint64_t last_address; /* these two are the pattern check's alone */
    uint64_t bits;
};
