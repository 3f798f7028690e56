#include "element.h"

#include <math.h>
#include <string.h>

static const struct {
    size_t size;
    int precision;
    bool is_signed;
} traits[] = {
    [DATATYPE_INT8] = {1, 0, true},    [DATATYPE_UINT8] = {1, 0, false},
    [DATATYPE_INT32] = {4, 0, true},   [DATATYPE_UINT32] = {4, 0, false},
    [DATATYPE_INT64] = {8, 0, true},   [DATATYPE_UINT64] = {8, 0, false},
    [DATATYPE_HALF] = {2, 11, true},   [DATATYPE_FLOAT] = {4, 24, true},
    [DATATYPE_DOUBLE] = {8, 53, true}, [DATATYPE_BFLOAT16] = {2, 8, true},
};

size_t element_size(enum datatype datatype)
{
    return traits[datatype].size;
}

bool element_is_signed(enum datatype datatype)
{
    return traits[datatype].is_signed;
}

int element_precision(enum datatype datatype)
{
    return traits[datatype].precision;
}

static uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

static float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

/* Drops the low `count` bits, rounding to nearest and ties to even. */
static uint32_t round_off(uint32_t bits, int count)
{
    return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

static float from_bfloat16(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}

static uint16_t to_bfloat16(float value)
{
    return (uint16_t)round_off(float_bits(value), 16);
}

#define HALF_SIGN 0x8000U
#define HALF_INFINITY 0x7c00U
#define HALF_SMALLEST_NORMAL 0x0400U
#define HALF_BIAS_GAP ((127U - 15U) << 23) /* between the two exponents, in a float's position */

/* Patterns hold no NaN, so these two read one as an infinity. */
static float from_half(uint16_t bits)
{
    uint32_t magnitude = bits & ~HALF_SIGN;
    float value = magnitude >= HALF_INFINITY ? INFINITY
                  : magnitude >= HALF_SMALLEST_NORMAL
                      ? float_from_bits((magnitude << 13) + HALF_BIAS_GAP)
                      : (float)magnitude * 0x1p-24F;
    return float_from_bits(float_bits(value) | (bits & HALF_SIGN) << 16);
}

static uint16_t to_half(float value)
{
    float magnitude = fabsf(value);
    uint32_t bits = HALF_INFINITY;
    if (magnitude < 0x1p-14F)
        bits = float_bits(magnitude + 0.5F) - float_bits(0.5F); /* the sum rounds to 2^-24 */
    else if (magnitude < 0x1p16F)
        bits = round_off(float_bits(magnitude) - HALF_BIAS_GAP, 13);
    return (uint16_t)(bits | (float_bits(value) >> 16 & HALF_SIGN));
}

uint64_t element_encode(enum datatype datatype, double value)
{
    uint64_t bits;
    switch (datatype) {
    case DATATYPE_HALF:
        return to_half((float)value);
    case DATATYPE_BFLOAT16:
        return to_bfloat16((float)value);
    case DATATYPE_FLOAT:
        return float_bits((float)value);
    default:
        memcpy(&bits, &value, sizeof(bits));
        return bits;
    }
}

double element_reciprocal(enum datatype datatype, int ranks)
{
    double exact = 1.0 / ranks;
    switch (datatype) {
    case DATATYPE_HALF:
        return from_half(to_half((float)exact));
    case DATATYPE_BFLOAT16:
        return from_bfloat16(to_bfloat16((float)exact));
    case DATATYPE_FLOAT:
        return (float)exact;
    default:
        return exact;
    }
}

void element_store(enum datatype datatype, void *elements, size_t index, uint64_t bits)
{
    switch (element_size(datatype)) {
    case 1:
        ((uint8_t *)elements)[index] = (uint8_t)bits;
        break;
    case 2:
        ((uint16_t *)elements)[index] = (uint16_t)bits;
        break;
    case 4:
        ((uint32_t *)elements)[index] = (uint32_t)bits;
        break;
    default:
        ((uint64_t *)elements)[index] = bits;
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): types cannot stand in parentheses. */

/* `load` widens a stored element for arithmetic. For integers it is unsigned, so overflow wraps. */
#define DEFINE_COMBINE(name, type, load, store, order)                                             \
    static void name(enum reduction reduction, void *output, const void *left_input,               \
                     const void *right_input, size_t count)                                        \
    {                                                                                              \
        type *result = output;                                                                     \
        const type *left = left_input;                                                             \
        const type *right = right_input;                                                           \
        if (reduction == REDUCTION_PROD)                                                           \
            for (size_t i = 0; i < count; i++)                                                     \
                result[i] = store(load(left[i]) * load(right[i]));                                 \
        else if (reduction == REDUCTION_MAX)                                                       \
            for (size_t i = 0; i < count; i++)                                                     \
                result[i] = order(left[i]) > order(right[i]) ? left[i] : right[i];                 \
        else if (reduction == REDUCTION_MIN)                                                       \
            for (size_t i = 0; i < count; i++)                                                     \
                result[i] = order(left[i]) < order(right[i]) ? left[i] : right[i];                 \
        else                                                                                       \
            for (size_t i = 0; i < count; i++)                                                     \
                result[i] = store(load(left[i]) + load(right[i]));                                 \
    }

#define DEFINE_INTEGER(name, type, wide)                                                           \
    DEFINE_COMBINE(combine_##name, type, (uint64_t), (type), (type))                               \
    static void average_##name(void *elements, size_t count, int ranks)                            \
    {                                                                                              \
        type *sums = elements;                                                                     \
        for (size_t i = 0; i < count; i++)                                                         \
            sums[i] = (type)(sums[i] / (wide)ranks);                                               \
    }

#define DEFINE_FLOATING(name, type, wide, load, store)                                             \
    DEFINE_COMBINE(combine_##name, type, load, store, load)                                        \
    static void average_##name(void *elements, size_t count, int ranks)                            \
    {                                                                                              \
        type *sums = elements;                                                                     \
        wide reciprocal = load(store((wide)(1.0 / ranks)));                                        \
        for (size_t i = 0; i < count; i++)                                                         \
            sums[i] = store(load(sums[i]) * reciprocal);                                           \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_INTEGER(int8, int8_t, int32_t)
DEFINE_INTEGER(uint8, uint8_t, uint32_t)
DEFINE_INTEGER(int32, int32_t, int32_t)
DEFINE_INTEGER(uint32, uint32_t, uint32_t)
DEFINE_INTEGER(int64, int64_t, int64_t)
DEFINE_INTEGER(uint64, uint64_t, uint64_t)
DEFINE_FLOATING(half, uint16_t, float, from_half, to_half)
DEFINE_FLOATING(float, float, float, (float), (float))
DEFINE_FLOATING(double, double, double, (double), (double))
DEFINE_FLOATING(bfloat16, uint16_t, float, from_bfloat16, to_bfloat16)

static const struct {
    void (*combine)(enum reduction, void *, const void *, const void *, size_t);
    void (*average)(void *, size_t, int);
} arithmetic[] = {
    [DATATYPE_INT8] = {combine_int8, average_int8},
    [DATATYPE_UINT8] = {combine_uint8, average_uint8},
    [DATATYPE_INT32] = {combine_int32, average_int32},
    [DATATYPE_UINT32] = {combine_uint32, average_uint32},
    [DATATYPE_INT64] = {combine_int64, average_int64},
    [DATATYPE_UINT64] = {combine_uint64, average_uint64},
    [DATATYPE_HALF] = {combine_half, average_half},
    [DATATYPE_FLOAT] = {combine_float, average_float},
    [DATATYPE_DOUBLE] = {combine_double, average_double},
    [DATATYPE_BFLOAT16] = {combine_bfloat16, average_bfloat16},
};

void elements_combine(enum datatype datatype, enum reduction reduction, void *result,
                      const void *left, const void *right, size_t count)
{
    arithmetic[datatype].combine(reduction, result, left, right, count);
}

void elements_average(enum datatype datatype, void *elements, size_t count, int ranks)
{
    arithmetic[datatype].average(elements, count, ranks);
}
