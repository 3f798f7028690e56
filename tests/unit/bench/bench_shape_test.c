#include "unit.h"

#include "remote/bench/shape.h"

static struct shape floats(enum collective collective, int ranks, size_t bytes)
{
    struct shape shape = {.collective = collective, .datatype = DATATYPE_FLOAT, .ranks = ranks};
    shape_resize(&shape, bytes);
    return shape;
}

static void sizes_round_down_as_in_nccl_tests(UNUSED void **state)
{
    static const struct {
        enum collective collective;
        size_t count, send, receive;
    } cases[] = {
        {COLLECTIVE_ALL_REDUCE, 256, 1024, 1024},   {COLLECTIVE_ALL_GATHER, 84, 336, 1008},
        {COLLECTIVE_REDUCE_SCATTER, 84, 1008, 336}, {COLLECTIVE_BROADCAST, 256, 1024, 1024},
        {COLLECTIVE_REDUCE, 256, 1024, 1024},       {COLLECTIVE_ALLTOALL, 84, 1008, 1008},
        {COLLECTIVE_SENDRECV, 256, 1024, 1024},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shape shape = floats(cases[i].collective, 3, 1027);
        assert_int_equal(shape.count, cases[i].count);
        assert_int_equal(shape_send_bytes(&shape), cases[i].send);
        assert_int_equal(shape_receive_bytes(&shape), cases[i].receive);
        assert_int_equal(shape_bytes(&shape), cases[i].count == 84 ? 1008 : 1024);
    }
    assert_int_equal(floats(COLLECTIVE_ALL_GATHER, 3, 47).count, 0);
    assert_int_equal(floats(COLLECTIVE_ALL_REDUCE, 3, (size_t)32 << 30).count, (size_t)8 << 30);
}

static void in_place_calls_use_their_own_block(UNUSED void **state)
{
    char send[256];
    char receive[256];
    struct buffers memory = {send, receive};
    struct shape shape = floats(COLLECTIVE_ALL_GATHER, 4, 128);
    assert_ptr_equal(shape_place(&shape, 2, memory, 128, false).send, send + 128);
    assert_ptr_equal(shape_place(&shape, 2, memory, 128, true).send, receive + 192);
    assert_ptr_equal(shape_place(&shape, 2, memory, 128, true).receive, receive + 128);
    shape = floats(COLLECTIVE_REDUCE_SCATTER, 4, 128);
    assert_ptr_equal(shape_place(&shape, 3, memory, 0, true).send, receive);
    assert_ptr_equal(shape_place(&shape, 3, memory, 0, true).receive, receive + 96);
}

static void the_announced_sizes_are_the_ones_walked(UNUSED void **state)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 1000; trial++) {
        struct size_sweep sizes = {.min_bytes = 1 + random_below(&seed, 100)};
        sizes.max_bytes = sizes.min_bytes + random_below(&seed, 1000);
        sizes.step_bytes = 1 + random_below(&seed, 50);
        sizes.factor = 1 + random_below(&seed, 3);
        size_t bytes = sizes.min_bytes;
        size_t count = 1;
        while (sizes_advance(&sizes, &bytes))
            count++;
        assert_int_equal(sizes_count(&sizes), count);
        assert_int_equal(sizes_largest(&sizes), bytes);
        assert_true(bytes <= sizes.max_bytes);
        assert_true((sizes.factor > 1 ? bytes * sizes.factor : bytes + sizes.step_bytes) >
                    sizes.max_bytes);
    }
}

static void a_huge_factor_does_not_overflow(UNUSED void **state)
{
    struct size_sweep sizes = {(size_t)1 << 40, (size_t)1 << 50, 1, (size_t)1 << 30};
    assert_int_equal(sizes_count(&sizes), 1);
}

static void a_memory_limit_cuts_both_ends(UNUSED void **state)
{
    struct size_sweep sizes = {100, 1000, 1, 2};
    assert_false(sizes_limit(&sizes, 1000));
    assert_true(sizes_limit(&sizes, 500));
    assert_int_equal(sizes_largest(&sizes), 400);
    assert_true(sizes_limit(&sizes, 50));
    assert_int_equal(sizes.min_bytes, 50);
    assert_int_equal(sizes_count(&sizes), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_round_down_as_in_nccl_tests),
        cmocka_unit_test(in_place_calls_use_their_own_block),
        cmocka_unit_test(the_announced_sizes_are_the_ones_walked),
        cmocka_unit_test(a_huge_factor_does_not_overflow),
        cmocka_unit_test(a_memory_limit_cuts_both_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
