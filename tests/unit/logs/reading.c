#include "reading.h"

#include <stdlib.h>

struct reading read_log(const char *name, const char *data, size_t size)
{
    struct reading reading = {.reader = table_reader_create(name)};
    struct log_lines *lines = log_lines_create(table_reader_take, reading.reader);
    log_lines_feed(lines, data, size);
    log_lines_finish(lines);
    table_reader_finish(reading.reader);
    table_reader_check(reading.reader, name, &reading.findings);
    return reading;
}

const struct result *result_at(const struct reading *reading, size_t index)
{
    assert_true(index < table_reader_count(reading->reader));
    return &table_reader_get(reading->reader, index)->result;
}

void reading_release(struct reading *reading)
{
    table_reader_destroy(reading->reader);
    findings_release(&reading->findings);
}

char *reading_digest(const struct reading *reading)
{
    struct buffer digest = {0};
    for (size_t i = 0; i < table_reader_count(reading->reader); i++) {
        const struct result *result = result_at(reading, i);
        const struct row *peak = result_peak(result);
        const char *collective = result_collective(result);
        buffer_printf(&digest, "%s %d ranks %zu rows %.2f %s;", collective ? collective : "?",
                      result->ranks, result->row_count, peak ? peak->out_of_place.busbw : 0,
                      result->passed ? "pass" : "fail");
    }
    for (size_t i = 0; i < reading->findings.count; i++)
        buffer_printf(&digest, " %s", finding_name(&reading->findings.items[i]));
    return buffer_take(&digest);
}

void assert_reads(const char *log, const char *digest)
{
    struct reading reading = read_log("log", log, strlen(log));
    char *actual = reading_digest(&reading);
    if (strcmp(actual, digest) != 0)
        fail_msg("read \"%s\", not \"%s\", from:\n%.3000s", actual, digest, log);
    free(actual);
    reading_release(&reading);
}
