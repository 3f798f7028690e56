#include "unit.h"

#include <stdlib.h>

#include "remote/bench/element.h"
#include "remote/bench/pattern.h"

#define NOBODY (-1)

/* Reduces every rank's first `count` inputs, from a random rank on, and counts wrong results. */
static size_t wrong_after_reducing(const struct shape *shape, int absent, uint64_t *seed)
{
    enum datatype datatype = shape->datatype;
    char *result = xcalloc(shape->count, element_size(datatype));
    int first = (int)random_below(seed, (uint64_t)shape->ranks);
    struct pattern pattern = {0};
    bool has_begun = false;
    for (int i = 0; i < shape->ranks; i++) {
        int rank = (first + i) % shape->ranks;
        if (rank == absent)
            continue;
        pattern_release(&pattern);
        pattern_extend(&pattern, shape, rank, shape->count);
        if (has_begun)
            elements_combine(datatype, shape->reduction, result, result, pattern.input,
                             shape->count);
        else
            memcpy(result, pattern.input, shape->count * element_size(datatype));
        has_begun = true;
    }
    if (shape->reduction == REDUCTION_AVG)
        elements_average(datatype, result, shape->count, shape->ranks);
    size_t wrong = pattern_count_wrong(pattern.expected, datatype, 0, result, shape->count);
    pattern_release(&pattern);
    free(result);
    return wrong;
}

static void for_every_type_and_op(int ranks, size_t count,
                                  void (*test)(const struct shape *, uint64_t *))
{
    uint64_t seed = (uint64_t)ranks;
    for (int type = 0; datatype_names[type]; type++)
        for (int op = 0; reduction_names[op]; op++)
            test(&(struct shape){.datatype = (enum datatype)type,
                                 .reduction = (enum reduction)op,
                                 .ranks = ranks,
                                 .count = count},
                 &seed);
}

static void assert_exact(const struct shape *shape, uint64_t *seed)
{
    if (wrong_after_reducing(shape, NOBODY, seed) != 0)
        fail_msg("%s %s is inexact on %d ranks", datatype_names[shape->datatype],
                 reduction_names[shape->reduction], shape->ranks);
}

static void assert_absence_shows(const struct shape *shape, uint64_t *seed)
{
    bool is_always_zero = shape->reduction == REDUCTION_AVG && element_size(shape->datatype) == 1 &&
                          shape->ranks > 127;
    int absent = (int)random_below(seed, (uint64_t)shape->ranks);
    if (!is_always_zero && wrong_after_reducing(shape, absent, seed) == 0)
        fail_msg("%s %s hides rank %d of %d", datatype_names[shape->datatype],
                 reduction_names[shape->reduction], absent, shape->ranks);
}

static void results_are_exact_at_any_rank_count(UNUSED void **state)
{
    static const int rank_counts[] = {1, 2, 3, 7, 127, 128, 129, 255, 256, 1025, 5000};
    for (size_t i = 0; i < COUNT_OF(rank_counts); i++)
        for_every_type_and_op(rank_counts[i], rank_counts[i] < 100 ? 2000 : 16, assert_exact);
}

static void a_missing_rank_shows_within_one_element_a_rank(UNUSED void **state)
{
    static const int rank_counts[] = {2, 3, 8, 127, 300};
    for (size_t i = 0; i < COUNT_OF(rank_counts); i++)
        for_every_type_and_op(rank_counts[i], (size_t)rank_counts[i], assert_absence_shows);
}

static void assert_shifts_show(const struct shape *shape, UNUSED uint64_t *seed)
{
    struct pattern pattern = {0};
    pattern_extend(&pattern, shape, 0, PATTERN_PERIOD);
    for (size_t shift = 1; shift <= (size_t)1 << 40; shift *= 2)
        assert_true(pattern_count_wrong(pattern.expected, shape->datatype, shift, pattern.expected,
                                        shape->count) > shape->count / 2);
    pattern_release(&pattern);
}

static void a_chunk_in_the_wrong_place_shows(UNUSED void **state)
{
    for_every_type_and_op(4, 64, assert_shifts_show);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_exact_at_any_rank_count),
        cmocka_unit_test(a_missing_rank_shows_within_one_element_a_rank),
        cmocka_unit_test(a_chunk_in_the_wrong_place_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
