#include "model/result.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/untrusted.h"
#include "model/percentile.h"

enum {
    MAX_ROWS = 100000
};

const char *result_collective(const struct result *result)
{
    return result->has_own_names ? result->collective_name : collective_names[result->collective];
}

const char *result_datatype(const struct result *result)
{
    return result->has_own_names ? result->datatype_name : datatype_names[result->datatype];
}

const char *result_reduction(const struct result *result)
{
    return result->has_own_names ? result->reduction_name : reduction_names[result->reduction];
}

const struct row *result_peak(const struct result *result)
{
    const struct row *peak = NULL;
    for (size_t i = 0; i < result->row_count; i++)
        if (!peak || result->rows[i].out_of_place.busbw >= peak->out_of_place.busbw)
            peak = &result->rows[i];
    return peak;
}

double result_average_busbw(const struct result *result)
{
    double sum = 0;
    double cells = 0;
    for (size_t i = 0; i < result->row_count; i++) {
        const struct row *row = &result->rows[i];
        bool has_both = !isnan(row->in_place.busbw);
        sum += row->out_of_place.busbw + (has_both ? row->in_place.busbw : 0);
        cells += has_both ? 2 : 1;
    }
    return result->row_count ? sum / cells : 0;
}

int64_t result_wrong_values(const struct result *result)
{
    int64_t total = -1;
    for (size_t i = 0; i < result->row_count * 2; i++) {
        const struct row *row = &result->rows[i / 2];
        int64_t wrong = i % 2 ? row->in_place.wrong : row->out_of_place.wrong;
        if (wrong >= 0)
            total = (total < 0 ? 0 : total) + wrong;
    }
    return result->failed_checks && total <= 0 ? result->failed_checks : total;
}

bool result_slowest(const struct result *result, struct slowest_process *slowest)
{
    size_t count = result->process_time_count;
    if (count < 2 || count != result->process_hosts.count)
        return false;
    AUTO_FREE double *sorted = xcalloc(count, sizeof(double));
    size_t worst = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = result->process_time_us[i];
        worst = sorted[i] > sorted[worst] ? i : worst;
    }
    *slowest = (struct slowest_process){(int)worst, result->process_time_us[worst],
                                        percentile_of(sorted, count, 50)};
    return slowest->median_us > 0;
}

void result_release(struct result *result)
{
    free(result->id);
    free(result->compared_with);
    free(result->name);
    free(result->library);
    free(result->transport);
    free(result->expected_from);
    free(result->program);
    free(result->source);
    free(result->collective_name);
    free(result->datatype_name);
    free(result->reduction_name);
    free(result->rows);
    free(result->process_time_us);
    free(result->process_was_wrong);
    string_list_release(&result->hosts);
    string_list_release(&result->process_hosts);
    *result = (struct result){0};
}

/* nccl-bench's records follow: a line of JSON for its start, for each row and for its end. */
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
