/* The types and ranges of the values that are multiplied. */
#pragma once

#include <stddef.h>

#include "pattern.h"

enum value_type {
    TYPE_FP64,
    TYPE_FP32,
    TYPE_FP16,
    TYPE_BF16,
    TYPE_COUNT,
};

enum value_range {
    RANGE_EXACT, /* so few digits that no sum is rounded */
    RANGE_TINY,
    RANGE_HUGE,
    RANGE_WIDE,
    RANGE_USUAL,
    RANGE_COUNT,
};

const char *type_name(enum value_type type);
const char *range_name(enum value_range range);
size_t input_bytes(enum value_type type);
size_t result_bytes(enum value_type type);

/* Random signs, digits and exponents, whose products and sums stay finite. */
struct pattern values_pattern(enum value_type type, enum value_range range, uint64_t number);

/* Decodes `count` of that pattern's values, from the one at `first`. Both are multiples of four. */
void values_decode(enum value_type type, const struct pattern *pattern, size_t first, size_t count,
                   double *values);
