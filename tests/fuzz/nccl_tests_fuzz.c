/* Whatever a log holds, a run passes only if whole and right, and a failure is explained. */
#include <math.h>
#include <string.h>

#include "fuzz.h"
#include "logs/nccl_tests.h"

static void check_table(const struct table *table, const struct findings *findings)
{
    const struct result *result = &table->result;
    require(result->passed || findings_have_error(findings));
    require(!result->passed || (table->has_footer && result->row_count > 0));
    require(result->ranks >= 0 && isfinite(result_average_busbw(result)));
    require(!result->library || !strpbrk(result->library, "\033\r\n"));
    for (size_t i = 0; i < result->row_count; i++) {
        const struct row *row = &result->rows[i];
        require(row->out_of_place.busbw >= 0 && row->bytes <= INT64_MAX);
        require(row->out_of_place.wrong >= -1 && row->in_place.wrong >= -1);
        require(!result->passed || (row->out_of_place.wrong <= 0 && row->in_place.wrong <= 0));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct table_reader *reader = table_reader_create("log");
    struct log_lines *lines = log_lines_create(table_reader_take, reader);
    log_lines_feed(lines, (const char *)data, size / 3);
    log_lines_feed(lines, (const char *)data + size / 3, size - size / 3);
    log_lines_finish(lines);
    table_reader_finish(reader);
    struct findings findings = {0};
    table_reader_check(reader, "log", &findings);
    for (size_t i = 0; i < table_reader_count(reader); i++)
        check_table(table_reader_get(reader, i), &findings);
    findings_release(&findings);
    table_reader_destroy(reader);
    return 0;
}
