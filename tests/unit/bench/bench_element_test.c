#include "unit.h"

#include "common/memory.h"
#include "remote/bench/element.h"

static void short_floats_have_their_standard_encodings(UNUSED void **state)
{
    static const struct {
        double value;
        uint16_t half, bfloat16;
    } cases[] = {
        {0, 0x0000, 0x0000},       {1, 0x3c00, 0x3f80},       {-2, 0xc000, 0xc000},
        {1.0 / 3, 0x3555, 0x3eab}, {257, 0x5c04, 0x4380},     {259, 0x5c0c, 0x4382},
        {2049, 0x6800, 0x4500},    {2051, 0x6802, 0x4500},    {65504, 0x7bff, 0x4780},
        {65520, 0x7c00, 0x4780},   {0x1p-14, 0x0400, 0x3880}, {0x1p-24, 0x0001, 0x3380},
        {0x1p-25, 0x0000, 0x3300},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(element_encode(DATATYPE_HALF, cases[i].value), cases[i].half);
        assert_int_equal(element_encode(DATATYPE_BFLOAT16, cases[i].value), cases[i].bfloat16);
    }
}

static void every_finite_half_survives_multiplying_by_one(UNUSED void **state)
{
    const uint16_t one = 0x3c00;
    for (uint16_t bits = 0; bits < 0x7c00; bits++) {
        uint16_t value = bits % 2 ? bits : bits | 0x8000;
        uint16_t result = 0;
        elements_combine(DATATYPE_HALF, REDUCTION_PROD, &result, &value, &one, 1);
        assert_int_equal(result, value);
    }
}

static void integers_wrap_and_compare_by_their_sign(UNUSED void **state)
{
    const uint8_t left = 0xfe;
    const uint8_t right = 3;
    uint8_t result = 0;
    elements_combine(DATATYPE_INT8, REDUCTION_MAX, &result, &left, &right, 1);
    assert_int_equal(result, right);
    elements_combine(DATATYPE_UINT8, REDUCTION_MAX, &result, &left, &right, 1);
    assert_int_equal(result, left);

    int64_t greatest = INT64_MAX;
    elements_combine(DATATYPE_INT64, REDUCTION_SUM, &greatest, &greatest, &greatest, 1);
    assert_true(greatest == -2);
}

static void integer_averages_truncate(UNUSED void **state)
{
    int32_t sums[] = {8, -8};
    elements_average(DATATYPE_INT32, sums, 2, 3);
    assert_true(sums[0] == 2 && sums[1] == -2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_floats_have_their_standard_encodings),
        cmocka_unit_test(every_finite_half_survives_multiplying_by_one),
        cmocka_unit_test(integers_wrap_and_compare_by_their_sign),
        cmocka_unit_test(integer_averages_truncate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
