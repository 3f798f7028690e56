/* nccl-bench's records: a line of JSON for its start, for each row and for its end. */
#include <jansson.h>
#include <string.h>

#include "common/untrusted.h"
#include "model/result.h"

enum {
    MAX_ROWS = 100000
};

static int read_cell(json_t *object, struct cell *cell)
{
    json_t *wrong;
    if (json_unpack(object, "{s:F, s:F, s:F, s:o}", "time_us", &cell->time_us, "algbw",
                    &cell->algbw, "busbw", &cell->busbw, "wrong", &wrong) < 0)
        return -1;
    cell->wrong = json_is_null(wrong) ? -1 : json_integer_value(wrong);
    bool is_count =
        json_is_integer(wrong) && cell->wrong >= 0 && cell->wrong < INT64_MAX / MAX_ROWS / 2;
    return json_is_null(wrong) || is_count ? 0 : -1;
}

static void read_processes(struct result *result, json_t *record)
{
    size_t count = (size_t)result->expected_ranks;
    if (!result->process_time_us) {
        result->process_time_us = xcalloc(count, sizeof(double));
        result->process_was_wrong = xcalloc(count, sizeof(bool));
    }
    size_t i;
    json_t *item;
    result->process_time_count = 0;
    json_array_foreach (json_object_get(record, "process_time_us"), i, item) {
        if (i < count)
            result->process_time_us[result->process_time_count++] = json_number_value(item);
    }
    json_array_foreach (json_object_get(record, "wrong_processes"), i, item) {
        if ((size_t)json_integer_value(item) < count)
            result->process_was_wrong[json_integer_value(item)] = true;
    }
}

static int read_row(struct result *result, json_t *record)
{
    struct row row = {0};
    json_int_t bytes;
    if (result->row_count == MAX_ROWS || json_unpack(record, "{s:I}", "bytes", &bytes) < 0 ||
        bytes < 0 || read_cell(json_object_get(record, "out_of_place"), &row.out_of_place) < 0 ||
        read_cell(json_object_get(record, "in_place"), &row.in_place) < 0)
        return -1;
    row.bytes = (uint64_t)bytes;
    *APPEND(result->rows, result->row_count) = row;
    read_processes(result, record);
    return 0;
}

static int read_start(struct result *result, json_t *record)
{
    const char *library;
    if (result->library ||
        json_unpack(record, "{s:i, s:s}", "ranks", &result->ranks, "library", &library) < 0)
        return -1;
    result->library = untrusted_to_line(library, 100);
    return 0;
}

int result_add_record(struct result *result, const char *line, size_t size)
{
    json_auto_t *record = json_loadb(line, size, 0, NULL);
    const char *kind = json_string_value(json_object_get(record, "record"));
    int outcome = -1;
    if (kind && strcmp(kind, "start") == 0) {
        outcome = read_start(result, record);
    } else if (kind && strcmp(kind, "row") == 0) {
        outcome = read_row(result, record);
    } else if (kind && strcmp(kind, "end") == 0) {
        result->ended = true;
        outcome = 0;
    }
    return outcome;
}
