/* Logs as people keep them: behind prefixes, cut by other lines, and as their authors published
 * them. */
#include <stdio.h>
#include <stdlib.h>

#include "common/files.h"
#include "common/text.h"
#include "reading.h"

#define PUBLISHED SOURCE_DIR "/../shared/samples/public"
#define INFO(host) host ":15:15 [0] NCCL INFO AllReduce: opCount 0 count 256 datatype 7 op 0\n"
#define HEAD_1 "   1048576   262144   float   sum   -1"
#define FIRST_HALF "   100.0  10.49  10.49   0"
#define SECOND_HALF "   104.9  10.00  10.00   0"
#define CUT_ROW(between) HEAD_1 between FIRST_HALF between SECOND_HALF between "\n"

/* In `form`, @ stands for the line and % for its number. */
static char *dress(const char *log, const char *form)
{
    struct buffer dressed = {0};
    for (int number = 95; *log; number++) {
        size_t size = strcspn(log, "\n");
        for (const char *next = form; *next; next++) {
            if (*next == '%')
                buffer_printf(&dressed, "%d", number);
            else
                buffer_append(&dressed, *next == '@' ? log : next, *next == '@' ? size : 1);
        }
        log += size + (log[size] == '\n');
    }
    return buffer_take(&dressed);
}

static void assert_reads_in_every_dress(const char *log, const char *digest)
{
    static const char *const forms[] = {
        "@\r\n",
        "@\n\n",
        "\033[32m@\033[0m\n",
        "[1,0]<stdout>:@\n[1,1]<stdout>:12.5 GB free\n",
        " 0: @\n",
        "[pod/job-0/main] 2026-01-02T03:04:05.6Z @\n",
        "gpu1: @\n",
        "> @\n",
        "%\t@\n",
        "% @\n",
        "%:@\n",
        "%: @\n",
        "%. @\n",
        "% | @\n",
        "%\n@\n",
        "[rank0]:@\n",
        "| @ |\n",
        "{\"log\":\"@\\n\",\"stream\":\"stdout\"}\n",
        "+@\n",
        "(Worker pid=12) @\n",
        "launcher main @\n",
        "2026-01-02 03:04:05,678 INFO run.py:12 - @\n",
    };
    assert_reads(log, digest);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        char *dressed = dress(log, forms[i]);
        assert_reads(dressed, digest);
        free(dressed);
    }
}

static void a_prefix_changes_nothing(UNUSED void **state)
{
    assert_reads_in_every_dress(REPORT REPORT, REPORT_READS REPORT_READS);
    assert_reads_in_every_dress(HEADING CUT_ROW(INFO("7gpu")) ROW_2 FOOTER, REPORT_READS);
}

static void rows_are_rejoined_around_whatever_cuts_them(UNUSED void **state)
{
    static const char *const rows[] = {
        CUT_ROW(INFO("gpu2")),
        CUT_ROW(INFO("38dcf1")),
        CUT_ROW(INFO("10-0-0-7")),
        CUT_ROW("[2026-01-02 03:04:05] " INFO("gpu2") "2 more processes have sent help\n"),
        CUT_ROW("\ngpu2:1:1 [0] misc/socket.cc:49 NCCL WARN slow\n"),
        CUT_ROW("NCCL version 2.18.3+cuda12.2\n"),
        (HEAD_1 "   100.0  10.49  10.49   0   104.9\n  10.00  10.00   0\n"),
        (HEAD_1 "   100.0  10.49  10.49   0   104.9  10.00\n  10.00\n   0\n"),
        ("gpu2:1:1 [0] NCCL INFO Trees [0] 1/-1/-1" ROW_1),
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *log = xformat(HEADING "%s" ROW_2 FOOTER, rows[i]);
        assert_reads(log, REPORT_READS);
        free(log);
    }
    char *heading = dress(HEADING, "[1,0]<stdout>:@\n");
    char *ending = dress(ROW_2 FOOTER, "[1,0]<stdout>:@\n");
    char *log = xformat(
        "%s[1,0]<stdout>:" HEAD_1 "[1,1]<stdout>:" INFO(
            "gpu2") "[1,0]<stdout>:   100.0  10.[1,0]<stdout>:49  10.49   0" SECOND_HALF "\n%s",
        heading, ending);
    assert_reads(log, REPORT_READS);
    free(log);
    free(heading);
    free(ending);
}

static void a_count_is_parted_from_a_host_that_starts_with_a_digit(UNUSED void **state)
{
    static const char log[] = HEADING HEAD_1 "  100.0  10.49  10.49  12" INFO("7gpu") SECOND_HALF;
    struct reading reading = read_log("log", log, strlen(log));
    assert_int_equal(result_at(&reading, 0)->rows[0].out_of_place.wrong, 12);
    reading_release(&reading);
}

static void hosts_that_print_at_once_each_have_a_run(UNUSED void **state)
{
    char *by_host = dress(REPORT, "gpu1: @\ngpu2: @\n");
    char *by_rank = dress(REPORT, "0: @\n1: @\n");
    assert_reads(by_host, REPORT_READS REPORT_READS);
    assert_reads(by_rank, "all_reduce 2 ranks 2 rows 20.97 fail;all_reduce 2 ranks 2 rows 20.97 "
                          "fail; mpi-not-linked");
    free(by_host);
    free(by_rank);
}

static void a_log_cut_anywhere_never_passes_nor_misreads(UNUSED void **state)
{
    for (size_t size = 0; size < strlen(HEADING ROW_1 ROW_2); size++) {
        struct reading reading = read_log("log", REPORT, size);
        for (size_t i = 0; i < table_reader_count(reading.reader); i++) {
            const struct row *peak = result_peak(result_at(&reading, i));
            assert_true(!result_at(&reading, i)->passed && findings_have_error(&reading.findings));
            assert_true(!peak || peak->out_of_place.busbw == 10.49 ||
                        peak->out_of_place.busbw == 20.97);
        }
        reading_release(&reading);
    }
}

static void assert_as_indexed(char *entry)
{
    enum {
        FILE_NAME,
        COLLECTIVES = 5,
        RANKS,
        ROWS,
        PEAKS,
        COLUMN_COUNT
    };
    struct string_list cells = {0};
    struct string_list values[COLUMN_COUNT] = {0};
    text_split(entry, "\t", &cells);
    for (size_t i = COLLECTIVES; i < COLUMN_COUNT; i++)
        text_split(cells.items[i], ",", &values[i]);
    struct buffer digest = {0};
    for (size_t i = 0; i < values[ROWS].count; i++) {
        bool has_peak = strcmp(values[PEAKS].items[i], "-") != 0;
        buffer_printf(&digest, "%s %s ranks %s rows %s %s;", values[COLLECTIVES].items[i],
                      cells.items[RANKS], values[ROWS].items[i],
                      has_peak ? values[PEAKS].items[i] : "0.00", has_peak ? "pass" : "fail");
    }
    buffer_append_text(&digest, strstr(buffer_text(&digest), "fail") ? " run-incomplete" : "");
    char *path = xformat(PUBLISHED "/%s", cells.items[FILE_NAME]);
    struct buffer log = {0};
    struct error error;
    assert_int_equal(file_read(path, 1 << 20, &log, &error), 0);
    assert_reads(buffer_text(&log), buffer_text(&digest));
    for (size_t i = COLLECTIVES; i < COLUMN_COUNT; i++)
        string_list_release(&values[i]);
    string_list_release(&cells);
    buffer_release(&log);
    buffer_release(&digest);
    free(path);
}

/* These logs are their authors', and so are not in the repository. */
static void published_logs_give_their_indexed_values(UNUSED void **state)
{
    struct buffer index = {0};
    struct error error;
    if (file_read(PUBLISHED "/INDEX.tsv", 1 << 20, &index, &error) < 0)
        skip();
    struct string_list entries = {0};
    text_split(buffer_text(&index), "\n", &entries);
    assert_true(entries.count > 1);
    for (size_t i = 1; i < entries.count; i++)
        assert_as_indexed(entries.items[i]);
    string_list_release(&entries);
    buffer_release(&index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prefix_changes_nothing),
        cmocka_unit_test(rows_are_rejoined_around_whatever_cuts_them),
        cmocka_unit_test(a_count_is_parted_from_a_host_that_starts_with_a_digit),
        cmocka_unit_test(hosts_that_print_at_once_each_have_a_run),
        cmocka_unit_test(a_log_cut_anywhere_never_passes_nor_misreads),
        cmocka_unit_test(published_logs_give_their_indexed_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
