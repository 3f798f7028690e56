#include "unit.h"

#include <jansson.h>

#include "remote/bench/report.h"

static double times[] = {400, 600};
static uint64_t wrong[] = {0, 3};

static const struct device devices[] = {
    {.host = "gpu01", .name = "NVIDIA H100", .bus_id = "0000:52:00", .pid = 305},
    {.host = "a\"b\\c\n\xff", .name = "NVIDIA H100", .bus_id = "0000:53:00", .index = 1},
};

static const struct options options = {
    .collective = COLLECTIVE_ALLTOALL,
    .backend = BACKEND_NCCL,
    .sizes = {8, 1024, 1, 2},
    .datatypes = {DATATYPE_INT8, DATATYPE_BFLOAT16},
    .iterations = 20,
    .warmups = 5,
    .checks = 1,
    .gpus = 2,
};

static const struct heading heading = {&options, "NCCL 2.28.9", devices, 2, 80, true};

static struct row make_row(double in_place_us)
{
    struct row row = {
        .shape = {.collective = COLLECTIVE_ALLTOALL, .datatype = DATATYPE_FLOAT, .ranks = 4},
        .out_of_place = {.is_checked = true, .wrong = 3},
        .processes = 2,
        .process_time_us = times,
        .process_wrong = wrong,
    };
    shape_resize(&row.shape, 1 << 20);
    measurement_set_time(&row.out_of_place, &row.shape, 500);
    measurement_set_time(&row.in_place, &row.shape, in_place_us);
    return row;
}

static void assert_record(struct buffer *out, const char *text)
{
    assert_ptr_equal(strchr(out->data, '\n'), out->data + out->size - 1);
    json_t *record = json_loads(out->data, 0, NULL);
    json_t *expected = json_loads(text, 0, NULL);
    if (!json_equal(record, expected))
        fail_msg("%s is not %s", out->data, text);
    json_decref(record);
    json_decref(expected);
    buffer_release(out);
}

static void a_row_has_the_columns_of_nccl_tests(UNUSED void **state)
{
    struct buffer out = {0};
    struct row row = make_row(18000000.4);
    table_row(&out, &row);
    assert_string_equal(out.data, "     1048576         65536     float    none      -1"
                                  "   500.00    2.10    1.57       3"
                                  "  18000000  0.0001  0.0000     N/A\n");
    buffer_release(&out);
}

static void the_heading_lists_settings_and_devices(UNUSED void **state)
{
    struct buffer out = {0};
    table_heading(&out, &heading);
    assert_contains(out.data, "# Collective test starting: alltoall\n");
    assert_contains(out.data, "nGpus 2 minBytes 8 maxBytes 1024 step: 2(factor) warmup iters: 5 ");
    assert_contains(out.data, "#  Rank  0 Group  0 Pid    305 on      gpu01 device  0 [0000:52:00] "
                              "NVIDIA H100\n");
    assert_contains(out.data, "# Reducing maxBytes to 1024 due to memory limitation\n");
    buffer_release(&out);
}

static void the_footer_averages_both_halves(UNUSED void **state)
{
    struct buffer out = {0};
    struct totals totals = {0};
    struct row row = make_row(1000);
    totals_add(&totals, &row);
    totals_add(&totals, &row);
    table_footer(&out, &options, &totals);
    assert_contains(out.data, "# Out of bounds values : 6 FAILED\n");
    assert_contains(out.data, "# Avg bus bandwidth    : 1.17965\n");
    assert_int_equal(totals.first_wrong_process, 1);
    buffer_release(&out);
}

static void the_start_record_is_json_whatever_a_host_is_called(UNUSED void **state)
{
    struct buffer out = {0};
    record_start(&out, &heading);
    assert_record(&out, "{\"record\": \"start\", \"format\": 1, \"collective\": \"alltoall\","
                        " \"backend\": \"nccl\", \"datatype\": \"all\", \"op\": \"none\","
                        " \"ranks\": 2, \"sizes\": 80, \"max_bytes_reduced_to\": 1024,"
                        " \"library\": \"NCCL 2.28.9\", \"devices\": ["
                        "{\"rank\": 0, \"process\": 0, \"host\": \"gpu01\","
                        " \"device\": \"NVIDIA H100\"},"
                        "{\"rank\": 1, \"process\": 0, \"host\": \"a\\\"b\\\\c\\n\\u00ff\","
                        " \"device\": \"NVIDIA H100\"}]}");
}

static void a_row_record_stays_finite_when_no_time_passed(UNUSED void **state)
{
    struct buffer out = {0};
    struct row row = make_row(0);
    measurement_set_time(&row.out_of_place, &row.shape, 2097.152);
    record_row(&out, &row);
    assert_record(&out, "{\"record\": \"row\", \"bytes\": 1048576, \"count\": 65536,"
                        " \"datatype\": \"float\", \"op\": \"none\", \"out_of_place\":"
                        " {\"time_us\": 2097.152, \"algbw\": 0.5, \"busbw\": 0.375, \"wrong\": 3},"
                        " \"in_place\": {\"time_us\": 0, \"algbw\": 0, \"busbw\": 0,"
                        " \"wrong\": null}, \"process_time_us\": [400, 600],"
                        " \"wrong_processes\": [1]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_has_the_columns_of_nccl_tests),
        cmocka_unit_test(the_heading_lists_settings_and_devices),
        cmocka_unit_test(the_footer_averages_both_halves),
        cmocka_unit_test(the_start_record_is_json_whatever_a_host_is_called),
        cmocka_unit_test(a_row_record_stays_finite_when_no_time_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
