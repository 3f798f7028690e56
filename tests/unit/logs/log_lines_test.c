#include <stdlib.h>

#include "common/buffer.h"
#include "logs/log_lines.h"
#include "unit.h"

static void prefixes_give_their_rank_or_host(UNUSED void **state)
{
    static const struct {
        const char *prefix;
        int rank;
        const char *host;
    } cases[] = {
        {"[1,12]<stdout>:", 12, ""},
        {"[prterun-gpu1-4211@1,3]<stderr>:", 3, ""},
        {"[prterun-gpu1-4211@1,3][gpu2:77]<stdout>:", 3, "gpu2"},
        {"Fri Dec  5 14:25:26 2025[1,2]<stdout>:", 2, ""},
        {"    [1,0]&lt;stdout&gt;:", 0, ""},
        {"  7: ", 7, ""},
        {"[rank5]:", 5, ""},
        {"[default5]:", -1, ""},
        {"[pod/job-launcher/main] 2025-01-02T03:04:05.678901Z [1,1]<stdout>:", 1, "job-launcher"},
        {"2025-01-02T03:04:05+01:00 stdout F ", -1, ""},
        {"[2025-01-02 03:04:05,678] ", -1, ""},
        {"gpu-07.rack: ", -1, "gpu-07.rack"},
        {"worker-1  | ", -1, "worker-1"},
        {"> > 3: ", 3, ""},
        {"  118\t", -1, ""},
        {"118 | ", -1, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct log_prefix prefix;
        char *line = xformat("%s  1024  256  float", cases[i].prefix);
        assert_string_equal(log_prefix_split(line, 0, &prefix), "  1024  256  float");
        assert_int_equal(prefix.rank, cases[i].rank);
        assert_string_equal(prefix.host, cases[i].host);
        free(line);
    }
}

static void messages_and_rows_are_no_prefixes(UNUSED void **state)
{
    static const char *const lines[] = {
        "node1: Test NCCL failure common.cu:514",
        "RuntimeError: NCCL error",
        "mlx5: gpu1: got completion with error",
        "gpu1:12:12 [0] NCCL INFO x",
        "2 more processes have sent help",
        "   8   2   float   sum",
        "8\t2\tfloat\tsum",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct log_prefix prefix;
        assert_string_equal(log_prefix_split(lines[i], 7, &prefix), lines[i]);
    }
}

static void collect(void *context, const struct log_line *line)
{
    buffer_printf(context, "%d<%s>", (int)line->number, line->text);
}

static void assert_lines(const char *data, size_t size, const char *expected)
{
    for (size_t step = 1; step <= size; step++) {
        struct buffer seen = {0};
        struct log_lines *lines = log_lines_create(collect, &seen);
        for (size_t at = 0; at < size; at += step)
            log_lines_feed(lines, data + at, size - at < step ? size - at : step);
        log_lines_finish(lines);
        assert_string_equal(buffer_text(&seen), expected);
        buffer_release(&seen);
    }
}

#define ASSERT_LINES(literal, expected) assert_lines(literal, sizeof(literal) - 1, expected)

static void lines_are_the_same_however_the_bytes_arrive(UNUSED void **state)
{
    ASSERT_LINES("a\n\nb", "1<a>2<>3<b>");
    ASSERT_LINES("a\r\n\r\nb\r\r\nc\r\n", "1<a>2<>3<b>4<c>");
    ASSERT_LINES("a\rb\r", "1<a>2<b>");
    ASSERT_LINES("a\nx\ry\nb\n", "1<a>2<x>2<y>3<b>");
    ASSERT_LINES("\xef\xbb\xbf\033[1;31mx\033[0m\xc2\xa0\033]0;title\ay\0\n", "1<x y>");
    ASSERT_LINES("\xff\xfex\0\xe9\0\r\0\n\0\x0a\x01", "1<x\xc3\xa9>2<\xc4\x8a>");
    ASSERT_LINES("\xfe\xff\0x\0\n\0y", "1<x>2<y>");
    ASSERT_LINES("x\0\r\0\n\0y\0", "1<x>2<y>");
    ASSERT_LINES(
        "0123456789012345678901234567890123456789\a\n\a0123456789012345678901234567890123",
        "1<0123456789012345678901234567890123456789>2<0123456789012345678901234567890123>");
    ASSERT_LINES("{\"log\":\"[1,0]\\u003cstdout\\u003e:a\\r\\n\",\"stream\":\"stdout\"}\n"
                 "{\"log\":\"lo\"}\n{\"log\":\"ng\\n\"}\n{\"log\":7}\n{\"log\":\"last\"}",
                 "1<a>3<long>4<{\"log\":7}>5<last>");
    ASSERT_LINES("41 # size\n42  12.5 0.1\n", "1<# size>2< 12.5 0.1>");
}

static void measure(void *context, const struct log_line *line)
{
    size_t *total = context;
    assert_true(strlen(line->whole) <= LOG_LINE_LIMIT && line->number == 1);
    assert_int_equal(line->is_tail, *total > 0);
    *total += strlen(line->whole);
}

static void a_huge_line_comes_in_pieces(UNUSED void **state)
{
    size_t size = 5 * LOG_LINE_LIMIT + 3;
    size_t total = 0;
    char *huge = memset(xcalloc(size, 1), 'x', size);
    struct log_lines *lines = log_lines_create(measure, &total);
    log_lines_feed(lines, huge, size);
    log_lines_finish(lines);
    assert_int_equal(total, size);
    free(huge);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_give_their_rank_or_host),
        cmocka_unit_test(messages_and_rows_are_no_prefixes),
        cmocka_unit_test(lines_are_the_same_however_the_bytes_arrive),
        cmocka_unit_test(a_huge_line_comes_in_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
