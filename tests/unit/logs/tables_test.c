/* The layouts of nccl-tests' table and JSON, and the verdicts on them. */
#include <math.h>
#include <stdlib.h>

#include "reading.h"

#define TWICE(half) " " half " " half
#define OLD TWICE("time algbw busbw error")
#define NEW "type redop root" TWICE("time algbw busbw #wrong")
#define EXTRAS " i_min i_max i_p99 i_cv%"

static void every_layout_gives_its_cells_and_collective(UNUSED void **state)
{
    static const struct {
        const char *columns;
        const char *row;
        const char *collective;
        double busbw;
    } cases[] = {
        {"type op" TWICE("time algbw busbw res"),
         "1000000 float sum" TWICE("0.400 10.00 15.00 2e-07"), "all_reduce", 15},
        {"type root time algbw busbw res", "1000000 float 0 0.400 10.00 10.00 0e+00", "broadcast",
         10},
        {"type redop" OLD, "250000 float sum" TWICE("400.0 10.00 7.50 1e-07"), "reduce_scatter",
         7.5},
        {"type" OLD, "250000 float" TWICE("400 10.00 7.50 0e+00"), "all_gather", 7.5},
        {"type redop" OLD, "250000 float" TWICE("400.0 10.00 7.50 0e+00"), "alltoall", 7.5},
        {"type root" OLD, "250000 float 2" TWICE("400.0 10.00 7.50 0e+00"), "?", 7.5},
        {"type redop root" OLD, "1000000 float sum 3" TWICE("400.0 10.00 10.00 0e+00"), "reduce",
         10},
        {NEW, "250000 float -1" TWICE("400.0 10.00 10.00 0"), "?", 10},
        {NEW, "250000 float none -1" TWICE("4.0e+02 10.00 7.50 0"), "all_gather", 7.5},
        {NEW, "250000 float none -1 400.0 10.00 7.50 0 400.0 10.00 7.50 N/A", "alltoall", 7.5},
        {NEW, "1000000 float sum -1 400.0 10.00 10.00 0 400.0 10.00 10.00 N/A", "sendrecv", 10},
        {NEW, "4000000 f4e2m1 avg -1" TWICE("400.0 10.00 15.00 0"), "all_reduce", 15},
        {NEW " timestamp",
         "1000000 float sum -1" TWICE("400.0 10.00 15.00 0") " 2026-01-02 03:04:05", "all_reduce",
         15},
        {"type redop root" TWICE("time algbw busbw #wrong" EXTRAS),
         "1000000 float sum -1" TWICE("400.0 10.00 15.00 0 390.1 410.5 409.0 1.20"), "all_reduce",
         15},
        {NEW, "1000000 float sum -1 400.0 10.00 15.00 0", "all_reduce", 15},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *log = xformat(DEVICE(3, "a") "# size count %s\n 4000000 %s\n Out of bounds values : "
                                           "0 OK\n Avg bus bandwidth : %g\n",
                            cases[i].columns, cases[i].row, cases[i].busbw);
        char *digest = xformat("%s 4 ranks 1 rows %.2f pass;", cases[i].collective, cases[i].busbw);
        assert_reads(log, digest);
        struct reading reading = read_log("log", log, strlen(log));
        const struct row *row = &result_at(&reading, 0)->rows[0];
        assert_true(row->bytes == 4000000 && row->out_of_place.wrong == 0);
        assert_float_equal(row->out_of_place.time_us, 400, 1e-3);
        assert_true(isnan(row->in_place.busbw) || row->in_place.busbw == cases[i].busbw);
        reading_release(&reading);
        free(digest);
        free(log);
    }
}

static void a_command_line_settles_only_what_the_figures_allow(UNUSED void **state)
{
#define ROOTED COLUMNS "4000000 250000 float none 0" TWICE("400.0 10.00 7.50 0") "\n"
    assert_reads("$ ./gather_perf -g 4\n" ROOTED,
                 "gather 4 ranks 1 rows 7.50 fail; run-incomplete");
    assert_reads("$ ./all_reduce_perf\n" ROOTED, "? 4 ranks 1 rows 7.50 fail; run-incomplete");
    assert_reads("# Collective test starting: /x/alltoallv_perf_mpi\n" REPORT,
                 "alltoallv 2 ranks 2 rows 20.97 pass;");
}

static void rows_of_several_types_and_roots_are_told_apart(UNUSED void **state)
{
    static const char log[] = COLUMNS "8 2 float sum 0" TWICE(
        "9.1 0.00 0.00 0") "\n"
                           "8 2 float sum 1" TWICE("9.1 0.00 0.00 0") "\n"
                                                                      "8 4 half sum 0" TWICE(
                                                                          "9.1 0.00 0.00 0") "\n";
    struct reading reading = read_log("log", log, strlen(log));
    const struct result *result = result_at(&reading, 0);
    assert_null(result_datatype(result));
    assert_string_equal(result_reduction(result), "sum");
    assert_string_equal(result->rows[0].variant, "float root 0");
    assert_string_equal(result->rows[2].variant, "half root 0");
    reading_release(&reading);
}

static void nothing_is_lost_or_altered_in_silence(UNUSED void **state)
{
    assert_reads(REPORT, REPORT_READS);
    assert_reads(HEADING ROW_2 FOOTER, "all_reduce 2 ranks 1 rows 20.97 fail; checksum-mismatch");
    assert_reads(HEADING ROW_1 "2097152 524288 float sum -1 100.0 20,97 20,97 0\n" FOOTER,
                 "all_reduce 2 ranks 1 rows 10.49 fail; row-unreadable checksum-mismatch");
    assert_reads(HEADING ROW_1
                 "2097152 524288 float sum -1 900.0 20.97 20.97 0 104.9 20.00 20.00 0\n" FOOTER,
                 REPORT_READS " row-unreadable");
    assert_reads(HEADING ROW_1 "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 10.245\n",
                 "all_reduce 2 ranks 1 rows 10.49 pass; rows-missing");
    assert_reads(
        "# nThread 2 nGpus 1 minBytes 1048576 maxBytes 2097152 step: 2(factor)\n" ROW_1 ROW_2
        "# Avg bus bandwidth : 15.4\n",
        "all_reduce 0 ranks 2 rows 20.97 pass; checksum-mismatch");
    assert_reads(HEADING ROW_1 ROW_2 "# Out of bounds values : 0 OK\n",
                 REPORT_READS " checksum-missing");
    assert_reads(
        "# size count type redop root cputime algbw busbw #wrong cputime algbw busbw #wrong\n" ROW_1
            ROW_2 FOOTER,
        "all_reduce 0 ranks 2 rows 20.97 pass; cpu-time");
    assert_reads(HEADING ROW_1 "# Out of bounds values : 0 OK\n",
                 "all_reduce 2 ranks 1 rows 10.49 fail; rows-missing");
    assert_reads("# size count type time algbw #wrong time algbw busbw\n" ROW_1 ROW_2 FOOTER,
                 "all_reduce 0 ranks 2 rows 20.97 pass;");
    assert_reads(ROW_1 ROW_2 FOOTER, "all_reduce 0 ranks 2 rows 20.97 pass;");
    assert_reads("Avg bus bandwidth : 12 is the mean of algbw and busbw\n1 2 int\n", "");
}

static void failures_fail(UNUSED void **state)
{
    assert_reads(HEADING ROW_1 REPORT,
                 "all_reduce 2 ranks 1 rows 10.49 fail;" REPORT_READS " run-incomplete");
    assert_reads(HEADING ROW_1 "2097152 524288 float sumgpu2: Test CUDA failure common.cu:1 'x'\n",
                 "all_reduce 2 ranks 1 rows 10.49 fail; run-incomplete row-unreadable");
    assert_reads(HEADING ROW_1
                 "2097152 524288 float sum -1 100.0 20.97 20.97 1e+06 104.9 20.00 20.00 0\n" FOOTER,
                 "all_reduce 2 ranks 2 rows 20.97 fail; wrong-results");
    assert_reads(HEADING ROW_1 ROW_2 "# Out of bounds values : 2 FAILED\n# Avg bus bandwidth : "
                                     "15.365\n .. a pid 1: Test failure common.cu:9\n",
                 "all_reduce 2 ranks 2 rows 20.97 fail; wrong-results");
    assert_reads(HEADING ROW_1 ROW_2
                 "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 15.365 FAILED\n",
                 "all_reduce 2 ranks 2 rows 20.97 fail; bandwidth-low");
}

static void processes_without_mpi_are_found_out(UNUSED void **state)
{
#define ALONE(host)                                                                                \
    SETTINGS DEVICE(0, host)                                                                       \
    COLUMNS
    static const char *const logs[] = {
        SETTINGS SETTINGS DEVICE(0, "a") DEVICE(0, "a")
            COLUMNS COLUMNS ROW_1 ROW_1 ROW_2 FOOTER ROW_2 FOOTER,
        ALONE("a") ROW_1 ALONE("a") ROW_1 ROW_2 ROW_2 FOOTER FOOTER,
        ALONE("a") ROW_1 ALONE("a") ROW_1 ROW_2 FOOTER ROW_2 FOOTER,
    };
    for (size_t i = 0; i < COUNT_OF(logs); i++)
        assert_reads(logs[i], "? 1 ranks 4 rows 20.97 fail; mpi-not-linked");
    assert_reads(ALONE("a") ROW_1 ROW_2 FOOTER ALONE("b") ROW_1 ROW_2 FOOTER,
                 "? 1 ranks 2 rows 20.97 fail;? 1 ranks 2 rows 20.97 fail; "
                 "mpi-not-linked");
}

#define JSON_HALF "{\"time\":100.0,\"alg_bw\":10.49,\"bus_bw\":18.35,\"nwrong\":0.000000}"
#define JSON_ROW                                                                                   \
    "{\"size\":1048576,\"count\":262144,\"type\":\"float\",\"redop\":\"sum\",\"root\":\"    "      \
    "-1\",\"out_of_place\":" JSON_HALF ",\"in_place\":" JSON_HALF "}"
#define JSON_START                                                                                 \
    "{\"version\":1,\"args\":[\"./"                                                                \
    "reduce_scatter_perf\"],\"env\":[\"A=\xff]}\\\"\",\"B=%s\"],\"nccl_version\":22807,"           \
    "\"config\":{\"nthreads\":2,\"ngpus\":2,\"devices\":[{\"hostname\":\"a\"},{\"hostname\":"      \
    "\"b\"}]},\"results\":[" JSON_ROW
#define JSON_END                                                                                   \
    "],\"out_of_bounds\":{\"count\":0},\"average_bus_bandwidith\":{\"bandwidith\":%g,\"okay\":"    \
    "\"unchecked\"}}"

static void json_is_read_whole_or_as_far_as_it_goes(UNUSED void **state)
{
    size_t size = (size_t)3 * LOG_LINE_LIMIT;
    char *secret = memset(xcalloc(size + 1, 1), 's', size);
    char *logs[] = {
        xformat(JSON_START "," JSON_ROW JSON_END "\n" REPORT, secret, 18.35),
        xformat(JSON_START JSON_END, "", 19.0),
        xformat(JSON_START ",{\"size\":2097152,\"cou", ""),
    };
    assert_reads(logs[0], "reduce_scatter 8 ranks 2 rows 18.35 pass;" REPORT_READS);
    assert_reads(logs[1], "reduce_scatter 8 ranks 1 rows 18.35 fail; checksum-mismatch");
    assert_reads(logs[2],
                 "reduce_scatter 8 ranks 1 rows 18.35 fail; run-incomplete row-unreadable");
    assert_reads("{\"level\":\"info\",\"results\":[1,2]}\n" REPORT, REPORT_READS);
    for (size_t i = 0; i < COUNT_OF(logs); i++)
        free(logs[i]);
    free(secret);
}

static void a_failure_past_the_limits_still_counts(UNUSED void **state)
{
    struct buffer log = {0};
    for (int i = 0; i < 2100; i++)
        buffer_append_text(&log, i == 2050 ? HEADING ROW_1 FOOTER : REPORT);
    struct reading reading = read_log("log", log.data, log.size);
    assert_int_equal(table_reader_count(reading.reader), 2000);
    assert_true(findings_have_error(&reading.findings));
    assert_contains(reading.findings.items[0].message, "100 more runs");
    reading_release(&reading);

    buffer_truncate(&log, 0);
    for (int i = 0; i < 50010; i++)
        buffer_append_text(&log, ROW_1);
    buffer_append_text(&log, ROW_2 "8 2 float sum -1 9.1 0.00 0.00 5 9.1 0.00 0.00 0\n");
    assert_reads(
        log.data,
        "all_reduce 0 ranks 50000 rows 20.97 fail; wrong-results run-incomplete log-too-long");
    buffer_release(&log);
}

static bool takes_all(const char *last_line)
{
    AUTO_FREE char *log = xformat(COLUMNS "%s\n", last_line);
    struct reading reading = read_log("log", log, strlen(log));
    bool took_all = table_reader_took_all(reading.reader);
    reading_release(&reading);
    return took_all;
}

#define WHOLE_ROW "  1024 256 float sum -1" TWICE("9.1 0.11 0.11 0")

static void an_error_on_a_line_of_the_table_is_left_for_the_rules(UNUSED void **state)
{
    static const char *const parts[] = {WHOLE_ROW, "#", "# size count " NEW " ",
                                        "# Out of bounds values : 0 OK",
                                        "# Collective test concluded: all_reduce_perf"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_true(takes_all(parts[i]));
        AUTO_FREE char *after = xformat("%s Segmentation fault", parts[i]);
        AUTO_FREE char *before = xformat("Killed %s", parts[i]);
        AUTO_FREE char *between = xformat("%s Bus error %s", parts[i], parts[i]);
        assert_false(takes_all(after));
        assert_false(takes_all(before));
        assert_false(takes_all(between));
    }
    assert_false(takes_all("# Out of bounds values : 5 FAILED"));
    assert_false(takes_all("# Collective test starting: all_reduce_perf Killed ./all_reduce_perf"));
    assert_false(takes_all("[1,0]<stderr>:Killed[1,0]<stdout>:" WHOLE_ROW "[1,1]<stderr>:Killed"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_gives_its_cells_and_collective),
        cmocka_unit_test(a_command_line_settles_only_what_the_figures_allow),
        cmocka_unit_test(rows_of_several_types_and_roots_are_told_apart),
        cmocka_unit_test(nothing_is_lost_or_altered_in_silence),
        cmocka_unit_test(failures_fail),
        cmocka_unit_test(an_error_on_a_line_of_the_table_is_left_for_the_rules),
        cmocka_unit_test(processes_without_mpi_are_found_out),
        cmocka_unit_test(json_is_read_whole_or_as_far_as_it_goes),
        cmocka_unit_test(a_failure_past_the_limits_still_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
