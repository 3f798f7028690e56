/* A line for each size of each run; or for an isolation, for each pair of hosts. */
#include <inttypes.h>
#include <math.h>

#include "common/hostlist.h"
#include "escape.h"
#include "matrix.h"
#include "model/members.h"
#include "report/export.h"

#define RUN_COLUMNS                                                                                \
    "id,name,collective,datatype,op,backend,hosts,ranks,passed,bytes,variant,"                     \
    "time_us,algbw,busbw,wrong,in_place_time_us,in_place_algbw,in_place_busbw,in_place_wrong,"     \
    "expected_busbw\r\n"
#define PAIR_COLUMNS "host,peer,backend,busbw\r\n"

static void put_texts(struct buffer *out, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(out, i ? "," : "");
        escape_csv(out, texts[i]);
    }
}

static void put_figure(struct buffer *out, double figure)
{
    buffer_append_char(out, ',');
    if (isfinite(figure))
        buffer_printf(out, "%.9g", figure);
}

static void put_cell(struct buffer *out, const struct cell *cell)
{
    put_figure(out, cell->time_us);
    put_figure(out, cell->algbw);
    put_figure(out, cell->busbw);
    buffer_append_char(out, ',');
    if (cell->wrong >= 0)
        buffer_printf(out, "%" PRId64, cell->wrong);
}

/* The fields after the size. */
static void put_row(struct buffer *out, const struct row *row, const struct result *result)
{
    buffer_append_char(out, ',');
    escape_csv(out, row->variant);
    put_cell(out, &row->out_of_place);
    put_cell(out, &row->in_place);
    put_figure(out, result->expected_busbw > 0 ? result->expected_busbw : NAN);
    buffer_append_text(out, "\r\n");
}

static void put_result(struct buffer *out, const struct result *result)
{
    AUTO_FREE char *hosts = hostlist_fold_in_order(&result->hosts);
    const char *texts[] = {result->id,
                           result->name,
                           result_collective(result),
                           result_datatype(result),
                           result_reduction(result),
                           backend_names[result->backend],
                           hosts};
    AUTO(buffer) start = {0};
    put_texts(&start, texts, COUNT_OF(texts));
    put_figure(&start, result->ranks ? (double)result->ranks : NAN);
    buffer_append_text(&start, result->passed ? ",true," : ",false,");
    for (size_t i = 0; i < result->row_count; i++) {
        buffer_printf(out, "%s%" PRIu64, start.data, result->rows[i].bytes);
        put_row(out, &result->rows[i], result);
    }
    /* A run that measured nothing must not look like one that was not there. */
    if (!result->row_count) {
        buffer_append_text(out, start.data);
        put_row(out, &(struct row){.out_of_place = UNMEASURED_CELL, .in_place = UNMEASURED_CELL},
                result);
    }
}

static void put_matrix(struct buffer *out, const json_t *isolation)
{
    AUTO(matrix) matrix = matrix_read(isolation);
    const char *backend = member_text(json_object_get(isolation, "matrix"), "backend");
    buffer_append_text(out, PAIR_COLUMNS);
    for (size_t from = 0; from < matrix.hosts.count; from++) {
        for (size_t to = 0; to < matrix.hosts.count; to++) {
            const char *texts[] = {matrix.hosts.items[from], matrix.hosts.items[to], backend};
            if (isnan(matrix_busbw(&matrix, from, to)))
                continue;
            put_texts(out, texts, COUNT_OF(texts));
            put_figure(out, matrix_busbw(&matrix, from, to));
            buffer_append_text(out, "\r\n");
        }
    }
}

static void write_csv(const struct report_data *report, struct buffer *out)
{
    if (json_object_get(report->about, "suspects")) {
        put_matrix(out, report->about);
        return;
    }
    buffer_append_text(out, RUN_COLUMNS);
    for (size_t i = 0; i < report->count; i++)
        put_result(out, &report->results[i]);
}

const struct export_format export_csv = {write_csv, {RUN_COLUMNS, PAIR_COLUMNS}};
