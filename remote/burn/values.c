#include "values.h"

#include <string.h>

/* The exponents from `lowest` on that differ in their last `bits` bits. */
struct exponents {
    unsigned lowest;
    unsigned bits;
};

static const struct format {
    const char *name;
    unsigned bytes;
    unsigned digits; /* the bits of the mantissa */
    unsigned exact_digits;
    struct exponents ranges[RANGE_COUNT];
} formats[TYPE_COUNT] = {
    [TYPE_FP64] = {"FP64", 8, 52, 12, {{1023, 0}, {832, 3}, {1216, 3}, {1024, 6}, {1020, 2}}},
    [TYPE_FP32] = {"FP32", 4, 23, 5, {{127, 0}, {64, 3}, {176, 3}, {128, 5}, {124, 2}}},
    [TYPE_FP16] = {"FP16", 2, 10, 5, {{15, 0}, {0, 2}, {24, 2}, {0, 4}, {12, 2}}},
    [TYPE_BF16] = {"BF16", 2, 7, 5, {{127, 0}, {64, 3}, {176, 3}, {128, 5}, {124, 2}}},
};

const char *type_name(enum value_type type)
{
    return formats[type].name;
}

const char *range_name(enum value_range range)
{
    static const char *const names[] = {"exact", "tiny", "huge", "widely spread", "usual"};
    return names[range];
}

size_t input_bytes(enum value_type type)
{
    return formats[type].bytes;
}

size_t result_bytes(enum value_type type)
{
    return type == TYPE_FP64 ? sizeof(double) : sizeof(float);
}

static uint64_t ones(unsigned count)
{
    return (UINT64_C(1) << count) - 1;
}

struct pattern values_pattern(enum value_type type, enum value_range range, uint64_t number)
{
    const struct format *format = &formats[type];
    struct exponents exponents = format->ranges[range];
    unsigned width = format->bytes * 8;
    unsigned digits = range == RANGE_EXACT ? format->exact_digits : format->digits;
    uint64_t mask = UINT64_C(1) << (width - 1) | ones(exponents.bits + digits)
                                                     << (format->digits - digits);
    struct pattern pattern = {.first = pattern_numbered(number).first};
    for (unsigned shift = 0; shift < 64; shift += width) {
        pattern.mask |= mask << shift;
        pattern.base |= (uint64_t)exponents.lowest << format->digits << shift;
    }
    return pattern;
}

static double from_single(uint64_t bits)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof(value));
    return value;
}

/* Its bits in a float's places make the same value, but for the exponents' bias. */
static double from_half(uint64_t bits)
{
    return from_single((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112;
}

void values_decode(enum value_type type, const struct pattern *pattern, size_t first, size_t count,
                   double *values)
{
    size_t per_word = sizeof(uint64_t) / input_bytes(type);
    uint64_t index = first / per_word;
    for (double *value = values; value < values + count; value += per_word) {
        uint64_t word = pattern_word(pattern, index++);
        if (type == TYPE_FP64) {
            memcpy(value, &word, sizeof(word));
        } else if (type == TYPE_FP32) {
            value[0] = from_single(word);
            value[1] = from_single(word >> 32);
        } else {
            for (unsigned i = 0; i < 4; i++, word >>= 16)
                value[i] = type == TYPE_FP16 ? from_half(word) : from_single(word << 16);
        }
    }
}
