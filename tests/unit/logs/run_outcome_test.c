/* From nccl-bench's records to a result, and from that to a pass or a failure. */
#include <stdlib.h>

#include "common/text.h"
#include "expected_findings.h"
#include "logs/run_outcome.h"
#include "unit.h"

/* Single quotes stand for JSON's double ones. */
#define START(ranks) "{'record':'start','library':'NCCL\\u001b[0m 2.28','ranks':" #ranks "}\n"
#define CELL(busbw, wrong) "{'time_us':1,'algbw':1,'busbw':" #busbw ",'wrong':" #wrong "}"
#define ROW(bytes, out_of_place, in_place, more)                                                   \
    "{'record':'row','bytes':" #bytes ",'out_of_place':" out_of_place ",'in_place':" in_place more \
    "}\n"
#define GOOD_ROW ROW(8, CELL(10, 0), CELL(10, 0), "")
#define END "{'record':'end'}\n"

/* Returns how many lines were refused. */
static int read_records(const char *records, struct result *result)
{
    struct string_list lines = {0};
    int refused = 0;
    *result = (struct result){.name = xstrdup("big"), .expected_ranks = 2};
    text_split(records, "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        for (char *quote; (quote = strchr(lines.items[i], '\''));)
            *quote = '"';
        refused += result_add_record(result, lines.items[i], strlen(lines.items[i])) < 0;
    }
    string_list_release(&lines);
    return refused;
}

static void the_peak_is_out_of_place_and_the_mean_is_of_all_cells(UNUSED void **state)
{
    static const char *const records[] = {
        START(2),
        ROW(8, CELL(1, null), CELL(20, null), ""),
        ROW(16, CELL(5.5, 2), CELL(1.5, null), ",'process_time_us':[9,9]"),
        ROW(32, CELL(4, 0), CELL(4, 3), ",'process_time_us':[10,30,99],'wrong_processes':[-1,2]"),
    };
    char *text = string_list_join(&(struct string_list){(char **)records, COUNT_OF(records)}, "");
    struct result result;
    struct slowest_process slowest;
    assert_int_equal(read_records(text, &result), 0);
    assert_string_equal(result.library, "NCCL 2.28");
    assert_int_equal(result_peak(&result)->bytes, 16);
    assert_true(result_average_busbw(&result) == 6);
    assert_int_equal(result_wrong_values(&result), 5);
    text_split("a b", " ", &result.process_hosts);
    assert_true(result_slowest(&result, &slowest));
    assert_true(slowest.process == 1 && slowest.time_us == 30 && slowest.median_us == 20);
    result_release(&result);
    free(text);
}

static void unchecked_values_are_not_right_ones(UNUSED void **state)
{
    struct result result;
    read_records(ROW(8, CELL(1, null), CELL(1, null), ""), &result);
    assert_int_equal(result_wrong_values(&result), -1);
    result_release(&result);
}

static void what_is_no_record_changes_nothing(UNUSED void **state)
{
    static const char *const refused[] = {
        "NCCL INFO",
        "[]",
        "{'record':'other'}",
        "{'record':'end'} more",
        "{'record':'row','bytes':8}",
        ROW(-8, CELL(1, 0), CELL(1, 0), ""),
        ROW(8, CELL(1, -1), CELL(1, 0), ""),
        ROW(8, CELL(1, 0), CELL(1, 0.5), ""),
        ROW(8, CELL(1, 9223372036854775807), CELL(1, 0), ""),
        ROW(8, CELL(1e999, 0), CELL(1, 0), ""),
    };
    struct result result;
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_int_equal(read_records(refused[i], &result), 1);
        assert_true(result.row_count == 0 && !result.ended && !result_peak(&result));
        result_release(&result);
    }
    assert_int_equal(read_records(START(1) START(2), &result), 1);
    assert_int_equal(result.ranks, 1);
    result_release(&result);
}

static const struct verdict_case {
    const char *records;
    int status; /* of the second rank, and of mpirun */
    double min_busbw;
    bool is_complete;
    const char *findings; /* none: it passes */
    const char *words;
} verdict_cases[] = {
    {START(2) GOOD_ROW END, 0, 10, true, "", ""},
    {START(2) GOOD_ROW END, 0, 10.5, true, "bandwidth-low[]", "run big peaked at 10 GB/s"},
    {START(2) GOOD_ROW END, 1, 0, false, "rank-died[b]", "status 1"},
    {"", 0, 0, false, "launch-failed[]", "without finishing"},
    {START(2) END, 0, 0, false, "launch-failed[]", "without finishing"},
    {START(2) GOOD_ROW, 0, 99, false, "launch-failed[]", "without finishing"},
    {GOOD_ROW END, 0, 0, false, "launch-failed[]", "without finishing"},
    {START(1) GOOD_ROW END, 0, 0, false, "mpi-version-mismatch[]", "saw 1 rank where 2"},
    {START(2) ROW(8, CELL(1, 0), CELL(1, 4), ",'wrong_processes':[1]") END, 1, 0, true,
     "wrong-results[b]", "4 wrong values"},
    {START(2) ROW(8, CELL(1, 1), CELL(1, 0), "") END, 0, 0, true, "wrong-results[]", "1 wrong"},
};

static void a_run_passes_only_when_whole_right_and_fast_enough(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(verdict_cases); i++) {
        const struct verdict_case *given = &verdict_cases[i];
        struct rank_outcome ranks[] = {{.host = "a", .end_order = 1},
                                       {.host = "b", .end_order = 2, .status = given->status}};
        struct job_outcome outcome = {
            .ending = JOB_EXITED, .mpirun_status = given->status, .ranks = ranks, .rank_count = 2};
        struct result result;
        struct findings findings = {0};
        assert_int_equal(read_records(given->records, &result), 0);
        result_conclude(&result, &outcome, given->min_busbw, "logs", &findings);
        assert_ids(&findings, given->findings, given->words);
        assert_int_equal(result.complete, given->is_complete);
        assert_int_equal(result.passed, !*given->findings);
        result_release(&result);
    }
}

static void one_rank_is_not_sent_looking_for_a_slow_host(UNUSED void **state)
{
    struct rank_outcome rank = {.host = "a", .end_order = 1};
    struct job_outcome outcome = {.ending = JOB_EXITED, .ranks = &rank, .rank_count = 1};
    struct result result;
    struct findings findings = {0};
    read_records(START(1) ROW(8, CELL(0, 0), CELL(0, 0), "") END, &result);
    result.expected_ranks = 1;
    result_conclude(&result, &outcome, 1, "logs", &findings);
    assert_ids(&findings, "bandwidth-low[]", "has one rank");
    result_release(&result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peak_is_out_of_place_and_the_mean_is_of_all_cells),
        cmocka_unit_test(unchecked_values_are_not_right_ones),
        cmocka_unit_test(what_is_no_record_changes_nothing),
        cmocka_unit_test(a_run_passes_only_when_whole_right_and_fast_enough),
        cmocka_unit_test(one_rank_is_not_sent_looking_for_a_slow_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
