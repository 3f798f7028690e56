#include <uv.h>

#include "base/event_loop.h"
#include "unit.h"

static void count_ring(void *context)
{
    ++*(int *)context;
}

static void a_gate_admits_in_order_and_skips_those_who_left(UNUSED void **state)
{
    uv_loop_t loop;
    assert_int_equal(uv_loop_init(&loop), 0);
    struct alarm *hold = alarm_create_hold(&loop);
    struct gate gate = {.limit = 2};
    struct ticket tickets[5] = {0};
    int rings[COUNT_OF(tickets)] = {0};
    for (size_t i = 0; i < COUNT_OF(tickets); i++) {
        tickets[i].waiter.alarm = alarm_create(&loop, count_ring, &rings[i]);
        assert_int_equal(gate_enter(&gate, &tickets[i]), i < gate.limit);
    }

    gate_leave(&tickets[2]);
    gate_leave(&tickets[0]);
    assert_int_equal(rings[3], 0);
    uv_run(&loop, UV_RUN_NOWAIT);
    assert_memory_equal(rings, ((int[]){0, 0, 0, 1, 0}), sizeof(rings));
    assert_true(gate_enter(&gate, &tickets[3]));
    assert_false(gate_enter(&gate, &tickets[4]));

    for (size_t i = 0; i < COUNT_OF(tickets); i++) {
        gate_leave(&tickets[i]);
        alarm_destroy(tickets[i].waiter.alarm);
    }
    assert_int_equal(gate.admitted, 0);
    alarm_destroy(hold);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gate_admits_in_order_and_skips_those_who_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
