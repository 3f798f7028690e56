#include <uv.h>

#include "base/event_loop.h"
#include "unit.h"

static void count_ring(void *context)
{
    ++*(int *)context;
}

static void a_semaphore_admits_in_order_and_skips_those_who_left(UNUSED void **state)
{
    uv_loop_t loop;
    assert_int_equal(uv_loop_init(&loop), 0);
    struct alarm *hold = alarm_create_hold(&loop);
    struct semaphore semaphore = {.limit = 2};
    struct permit permits[5] = {0};
    int rings[COUNT_OF(permits)] = {0};
    for (size_t i = 0; i < COUNT_OF(permits); i++) {
        permits[i].waiter.alarm = alarm_create(&loop, count_ring, &rings[i]);
        assert_int_equal(semaphore_acquire(&semaphore, &permits[i]), i < semaphore.limit);
    }

    semaphore_release(&permits[2]);
    semaphore_release(&permits[0]);
    assert_int_equal(rings[3], 0);
    uv_run(&loop, UV_RUN_NOWAIT);
    assert_memory_equal(rings, ((int[]){0, 0, 0, 1, 0}), sizeof(rings));
    assert_true(semaphore_acquire(&semaphore, &permits[3]));
    assert_false(semaphore_acquire(&semaphore, &permits[4]));

    for (size_t i = 0; i < COUNT_OF(permits); i++) {
        semaphore_release(&permits[i]);
        alarm_destroy(permits[i].waiter.alarm);
    }
    assert_int_equal(semaphore.admitted, 0);
    alarm_destroy(hold);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_semaphore_admits_in_order_and_skips_those_who_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
