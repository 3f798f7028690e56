#include "pattern.h"

#include <stdlib.h>
#include <string.h>

#include "element.h"

/* Primes, so that no two ranks or rounds share a phase within a period. */
#define RANK_STRIDE 81001
#define ROUND_STRIDE 7919

/*
 * One element of a reduction, as encodings. Of `contributors` consecutive ranks the first gives
 * `lead` and the rest give `common`; other ranks give zero. The result then has a closed form, and
 * the lead moves on with each element, so that every rank's data has a visible effect.
 */
struct recipe {
    uint64_t lead;
    uint64_t common;
    uint64_t result;
    uint64_t contributors;
};

struct draw {
    uint64_t first;
    uint64_t second;
};

static uint64_t scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93U;
    return value ^ (value >> 32);
}

static uint64_t power(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;
    for (; exponent; exponent /= 2, base *= base)
        if (exponent % 2)
            result *= base;
    return result;
}

static struct recipe integer_extreme(const struct shape *shape, struct draw draw)
{
    uint64_t top_bit = (uint64_t)1 << (8 * element_size(shape->datatype) - 1);
    uint64_t sign = element_is_signed(shape->datatype) ? top_bit : 0;
    /* One from each half of the range, so that mistaking the sign picks the other. */
    uint64_t low = (draw.first & (top_bit - 1)) ^ sign;
    uint64_t high = (draw.second | top_bit) ^ sign;
    uint64_t ranks = (uint64_t)shape->ranks;
    if (shape->reduction == REDUCTION_MAX)
        return (struct recipe){high, low, high, ranks};
    return (struct recipe){low, high, low, ranks};
}

/* The sum is a multiple of the rank count, so losing any part of it lowers the quotient. */
static struct recipe integer_average(const struct shape *shape, struct draw draw)
{
    uint64_t ranks = (uint64_t)shape->ranks;
    size_t bits = 8 * element_size(shape->datatype) - element_is_signed(shape->datatype);
    uint64_t greatest = UINT64_MAX >> (64 - bits);
    if (ranks > greatest) /* no sum that fits 8 bits has an average above zero */
        return (struct recipe){1 + draw.first % greatest, 0, 0, ranks};
    uint64_t average = 1 + draw.first % (greatest / ranks);
    uint64_t common = 1 + draw.second % average;
    return (struct recipe){average * ranks - common * (ranks - 1), common, average, ranks};
}

static struct recipe integer_recipe(const struct shape *shape, struct draw draw)
{
    uint64_t ranks = (uint64_t)shape->ranks;
    /* Never 0 or 1, and odd, so that products do not decay to zero as they wrap. */
    uint64_t lead = draw.first | 3;
    uint64_t common = draw.second | 3;
    switch (shape->reduction) {
    case REDUCTION_SUM:
        return (struct recipe){lead, common, lead + common * (ranks - 1), ranks};
    case REDUCTION_PROD:
        return (struct recipe){lead, common, lead * power(common, ranks - 1), ranks};
    case REDUCTION_AVG:
        return integer_average(shape, draw);
    default:
        return integer_extreme(shape, draw);
    }
}

/* Every partial result is a whole number that the type holds exactly. */
static struct recipe floating_recipe(const struct shape *shape, struct draw draw)
{
    enum datatype datatype = shape->datatype;
    uint64_t half_range = (uint64_t)1 << (element_precision(datatype) - 1);
    uint64_t contributors = (uint64_t)shape->ranks;
    double sign = draw.first >> 63 ? -1 : 1;
    double lead = sign * (double)(2 + draw.first % (half_range - 1));
    double distance = (double)(1 + draw.second % half_range);
    double common = 0;
    double result = lead;
    switch (shape->reduction) {
    case REDUCTION_SUM:
        if (contributors > half_range)
            contributors = half_range;
        common = sign * (double)(1 + draw.second % (half_range / contributors));
        result = lead + common * (double)(contributors - 1);
        break;
    case REDUCTION_PROD:
        common = -1;
        result = contributors % 2 ? lead : -lead;
        break;
    case REDUCTION_MAX:
        common = lead - distance;
        break;
    case REDUCTION_MIN:
        common = lead + distance;
        break;
    case REDUCTION_AVG:
        /* 1 / ranks is rounded, and only a lone power of two adds no rounding of its own. */
        contributors = 1;
        lead = sign * (double)(1 << draw.second % 15);
        result = lead * element_reciprocal(datatype, shape->ranks);
        break;
    }
    return (struct recipe){element_encode(datatype, lead), element_encode(datatype, common),
                           element_encode(datatype, result), contributors};
}

static struct recipe make_recipe(const struct shape *shape, size_t index)
{
    struct draw draw = {scramble(2 * index), scramble(2 * index + 1)};
    if (!collective_reduces(shape->collective))
        return (struct recipe){draw.first, draw.first, draw.first, (uint64_t)shape->ranks};
    if (element_precision(shape->datatype))
        return floating_recipe(shape, draw);
    return integer_recipe(shape, draw);
}

static uint64_t contribution(const struct recipe *recipe, uint64_t rank, uint64_t ranks,
                             size_t index)
{
    uint64_t stride = recipe->contributors < ranks ? recipe->contributors : 1;
    uint64_t position = (rank + ranks - index * stride % ranks) % ranks;
    if (position == 0)
        return recipe->lead;
    return position < recipe->contributors ? recipe->common : 0;
}

void pattern_extend(struct pattern *pattern, const struct shape *shape, int rank, size_t end)
{
    enum datatype datatype = shape->datatype;
    size_t made = pattern->length;
    end = end < PATTERN_PERIOD ? end : PATTERN_PERIOD;
    if (end <= made)
        return;
    pattern->length = end;
    pattern->input = xreallocarray(pattern->input, end, element_size(datatype));
    pattern->expected = xreallocarray(pattern->expected, end, element_size(datatype));
    pattern->poison = xreallocarray(pattern->poison, end, element_size(datatype));
    for (size_t i = made; i < end; i++) {
        struct recipe recipe = make_recipe(shape, i);
        element_store(datatype, pattern->input, i,
                      contribution(&recipe, (uint64_t)rank, (uint64_t)shape->ranks, i));
        element_store(datatype, pattern->expected, i, recipe.result);
        element_store(datatype, pattern->poison, i, ~recipe.result);
    }
}

void pattern_release(struct pattern *pattern)
{
    free(pattern->input);
    free(pattern->expected);
    free(pattern->poison);
    *pattern = (struct pattern){0};
}

size_t pattern_input_phase(const struct shape *shape, int rank, unsigned round)
{
    /* Data that is only moved shares one tile, and the phase tells whose it is. */
    size_t origin = collective_reduces(shape->collective) ? 0 : (size_t)rank;
    return (origin * RANK_STRIDE + (size_t)round * ROUND_STRIDE) % PATTERN_PERIOD;
}

size_t pattern_expected_phase(const struct shape *shape, int rank, int block, unsigned round)
{
    int source = block;
    if (shape->collective == COLLECTIVE_BROADCAST)
        source = shape->root;
    if (shape->collective == COLLECTIVE_SENDRECV)
        source = (rank + shape->ranks - 1) % shape->ranks;
    size_t phase = pattern_input_phase(shape, source, round);
    if (shape->collective == COLLECTIVE_REDUCE_SCATTER || shape->collective == COLLECTIVE_ALLTOALL)
        phase += (size_t)rank * shape->count;
    return phase % PATTERN_PERIOD;
}

size_t pattern_count_wrong(const char *tile, enum datatype datatype, size_t phase, const char *data,
                           size_t count)
{
    size_t size = element_size(datatype);
    size_t wrong = 0;
    for (phase %= PATTERN_PERIOD; count > 0; phase = 0) {
        size_t run = count < PATTERN_PERIOD - phase ? count : PATTERN_PERIOD - phase;
        const char *expected = tile + phase * size;
        if (memcmp(data, expected, run * size) != 0)
            for (size_t i = 0; i < run; i++)
                wrong += memcmp(data + i * size, expected + i * size, size) != 0;
        data += run * size;
        count -= run;
    }
    return wrong;
}
