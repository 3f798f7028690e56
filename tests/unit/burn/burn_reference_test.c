#include "remote/burn/budget.h"
#include "remote/burn/reference.h"
#include "unit.h"

enum {
    SIZE = 64,
    VALUES = SIZE * SIZE,
};

static struct reference reference;
static double a[VALUES];
static double b[VALUES];
static double doubles[VALUES];
static float singles[VALUES];

/* As a GPU does it: in the results' own precision. */
static void multiply(enum value_type type, enum value_range range)
{
    reference_start(&reference, type, range, SIZE, 0);
    values_decode(type, &reference.a, 0, VALUES, a);
    values_decode(type, &reference.b, 0, VALUES, b);
    for (size_t i = 0; i < VALUES; i++) {
        doubles[i] = singles[i] = 0;
        for (size_t k = 0; k < SIZE; k++) {
            double term = a[i / SIZE * SIZE + k] * b[i % SIZE * SIZE + k];
            doubles[i] += term;
            singles[i] += type == TYPE_FP64 ? 0 : (float)term;
        }
    }
    for (size_t row = 0; row < SIZE; row++)
        reference_add_row(&reference, row);
}

static int refused_rows(void)
{
    int refused = 0;
    reference.digest = 0;
    for (size_t row = 0; row < SIZE; row++)
        refused += !reference_accepts_row(&reference, row,
                                          reference.type == TYPE_FP64 ? (void *)&doubles[row * SIZE]
                                                                      : &singles[row * SIZE]);
    return refused;
}

static void right_products_pass_in_every_range(void **state)
{
    (void)state;
    for (enum value_type type = 0; type < TYPE_COUNT; type++) {
        for (enum value_range range = 0; range < RANGE_COUNT; range++) {
            multiply(type, range);
            assert_int_equal(refused_rows(), 0);
        }
    }
}

static void one_wrong_value_fails_its_row(void **state)
{
    (void)state;
    for (enum value_type type = 0; type < TYPE_COUNT; type++) {
        multiply(type, RANGE_USUAL);
        doubles[100] += 1e-9;
        singles[100] += 0.01F;
        doubles[1000] = singles[1000] = NAN;
        assert_int_equal(refused_rows(), 2);
    }
}

static void the_last_bit_fails_an_exact_product_and_changes_any_digest(void **state)
{
    (void)state;
    multiply(TYPE_BF16, RANGE_EXACT);
    singles[77] = nextafterf(singles[77], INFINITY);
    assert_int_equal(refused_rows(), 1);

    multiply(TYPE_BF16, RANGE_USUAL);
    assert_int_equal(refused_rows(), 0);
    uint64_t digest = reference.digest;
    singles[77] = nextafterf(singles[77], INFINITY);
    assert_int_equal(refused_rows(), 0);
    assert_int_not_equal(reference.digest, digest);
}

static void the_ranges_differ_and_their_sums_stay_finite(void **state)
{
    (void)state;
    for (enum value_type type = 0; type < TYPE_COUNT; type++) {
        double least[RANGE_COUNT];
        double most[RANGE_COUNT];
        for (enum value_range range = 0; range < RANGE_COUNT; range++) {
            struct pattern pattern = values_pattern(type, range, 0);
            values_decode(type, &pattern, 0, VALUES, a);
            least[range] = INFINITY;
            most[range] = 0;
            for (size_t i = 0; i < VALUES; i++) {
                least[range] = fmin(least[range], fabs(a[i]));
                most[range] = fmax(most[range], fabs(a[i]));
            }
            assert_true(most[range] * most[range] * MAX_SIZE <
                        (type == TYPE_FP64 ? 0x1p500 : 0x1p127));
        }
        assert_true(most[RANGE_TINY] < least[RANGE_USUAL] / 100);
        assert_true(least[RANGE_HUGE] > most[RANGE_USUAL] * 100);
        assert_true(most[RANGE_WIDE] > least[RANGE_WIDE] * 1e4);
    }
}

static void a_host_that_shares_its_memory_keeps_half(void **state)
{
    (void)state;
    const uint64_t gibibyte = 1 << 30;
    assert_int_equal(budget_of_own_memory(80 * gibibyte), 72 * gibibyte);
    assert_int_equal(budget_of_shared_memory(116 * gibibyte), 58 * gibibyte);
    assert_int_equal(budget_of_shared_memory(7 * gibibyte), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_products_pass_in_every_range),
        cmocka_unit_test(one_wrong_value_fails_its_row),
        cmocka_unit_test(the_last_bit_fails_an_exact_product_and_changes_any_digest),
        cmocka_unit_test(the_ranges_differ_and_their_sums_stay_finite),
        cmocka_unit_test(a_host_that_shares_its_memory_keeps_half),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
