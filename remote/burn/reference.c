#include "reference.h"

#include <string.h>

/* The errors of rounding add up like a random walk. Tensor cores cut off, and theirs add up. */
static double tolerance_of(enum value_type type, double size)
{
    double error = type == TYPE_FP64 ? 0x1p-49 : type == TYPE_FP32 ? 0x1p-20 : 0x1p-22;
    return error * error * (input_bytes(type) > 2 ? size : size * size);
}

void reference_start(struct reference *reference, enum value_type type, enum value_range range,
                     size_t size, uint64_t number)
{
    memset(reference, 0, sizeof(*reference));
    reference->type = type;
    reference->size = size;
    reference->a = values_pattern(type, range, number);
    reference->b = values_pattern(type, range, number + 1);
    reference->tolerance = range == RANGE_EXACT ? 0 : tolerance_of(type, (double)size);
    struct pattern coins = pattern_numbered(number);
    for (size_t i = 0; i < size; i++)
        reference->signs[i] = pattern_word(&coins, size * size + i) >> 63 ? -1 : 1;
}

void reference_add_row(struct reference *reference, size_t row)
{
    size_t size = reference->size;
    double sign = reference->signs[row];
    values_decode(reference->type, &reference->b, row * size, size, reference->row);
    for (size_t i = 0; i < size; i++) {
        reference->sums[i] += sign * reference->row[i];
        reference->squares[i] += reference->row[i] * reference->row[i];
    }
}

static double result_at(enum value_type type, const void *results, size_t index)
{
    return type == TYPE_FP64 ? ((const double *)results)[index] : ((const float *)results)[index];
}

bool reference_accepts_row(struct reference *reference, size_t row, const void *results)
{
    size_t size = reference->size;
    double expected = 0;
    double found = 0;
    double squares = 0;
    values_decode(reference->type, &reference->a, row * size, size, reference->row);
    for (size_t i = 0; i < size; i++) {
        double value = reference->row[i];
        expected += value * reference->sums[i];
        squares += value * value * reference->squares[i];
        found += result_at(reference->type, results, i) * reference->signs[i];
    }
    uint64_t digest = reference->digest;
    for (size_t at = 0; at < size * result_bytes(reference->type); at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)results + at, sizeof(word));
        digest = digest_add(digest, word);
    }
    reference->digest = digest;
    return (found - expected) * (found - expected) <= reference->tolerance * squares;
}
