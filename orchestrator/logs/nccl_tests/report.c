#include "report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/untrusted.h"

enum {
    MAX_QUOTE = 200,
    MAX_HOSTS = 8192,
    MAX_SWEEP_SIZES = 64,
};

void evidence_add(struct evidence *evidence, uint64_t line, const char *text)
{
    if (evidence->count++)
        return;
    evidence->line = line;
    evidence->text = untrusted_to_line(text, MAX_QUOTE);
}

void evidence_release(struct evidence *evidence)
{
    free(evidence->text);
    *evidence = (struct evidence){0};
}

void report_remove(struct table_reader *reader, size_t index)
{
    reader->kept_rows -= reader->reports[index]->table.result.row_count;
    report_destroy(reader->reports[index]);
    reader->count--;
    memmove(&reader->reports[index], &reader->reports[index + 1],
            (reader->count - index) * sizeof(struct report *));
}

/* A log of any length fits in memory, and a failure in it still counts. */
static void omit_last_report(struct table_reader *reader)
{
    struct report *last = reader->reports[reader->count - 1];
    AUTO(findings) findings = {0};
    report_close(reader, last);
    table_check(&last->table, "", &findings);
    reader->omitted_reports++;
    reader->omitted_failures += !last->table.result.passed;
    report_remove(reader, reader->count - 1);
}

struct report *report_open(struct table_reader *reader, const struct log_prefix *stream)
{
    if (reader->count == MAX_REPORTS)
        omit_last_report(reader);
    struct report *report = xcalloc(1, sizeof(*report));
    report->table = (struct table){.result = {.backend = BACKEND_NCCL, .has_own_names = true},
                                   .first_line = reader->line,
                                   .last_line = reader->line,
                                   .launcher_rank = stream->rank,
                                   .printed_average = NAN};
    report->stream = *stream;
    report->layout = usual_layout;
    memcpy(report->hint, reader->hint, sizeof(report->hint));
    *reader->hint = '\0';
    reader->reports[reader->count++] = report;
    return report;
}

void report_add_host(struct report *report, struct word name)
{
    struct string_list *hosts = &report->table.result.hosts;
    char host[MAX_NAME * 4];
    word_copy_name(name, host, sizeof(host));
    bool is_last = hosts->count && strcmp(hosts->items[hosts->count - 1], host) == 0;
    if (*host && !is_last && hosts->count < MAX_HOSTS && !string_list_contains(hosts, host))
        string_list_add(hosts, host);
}

void report_set_library(struct report *report, double version_code)
{
    if (report->table.result.library || !(version_code >= 2000 && version_code < 1e6))
        return;
    int code = (int)version_code;
    int major = code < 10000 ? 1000 : 10000; /* up to 2.8 the minor had one digit */
    report->table.result.library =
        xformat("NCCL %d.%d.%d", code / major, code % major / 100, code % 100);
}

static void name_variant(struct report *report, size_t index)
{
    const struct row_labels *labels = &report->labels[index];
    struct row *row = &report->table.result.rows[index];
    AUTO(buffer) name = {0};
    if (!report->mixes_types && !report->mixes_ops && !report->mixes_roots)
        return;
    if (report->mixes_types)
        buffer_printf(&name, " %s", labels->type);
    if (report->mixes_ops)
        buffer_printf(&name, " %s", labels->op);
    if (report->mixes_roots)
        buffer_printf(&name, " root %d", labels->root);
    snprintf(row->variant, sizeof(row->variant), "%s", name.data + 1);
}

static void set_name(char **name, const char *text)
{
    free(*name);
    *name = text && *text && strcmp(text, "none") != 0 ? xstrdup(text) : NULL;
}

static void note_labels(struct report *report, const struct row_labels *labels)
{
    struct result *result = &report->table.result;
    const struct row_labels *first = &report->first_labels;
    int mixes = report->mixes_types + report->mixes_ops + report->mixes_roots;
    bool is_first = report->table.rows_read == 1;
    if (is_first)
        report->first_labels = *labels;
    report->mixes_types |= strcmp(first->type, labels->type) != 0;
    report->mixes_ops |= strcmp(first->op, labels->op) != 0;
    report->mixes_roots |= first->root != labels->root;
    if (!is_first && mixes == report->mixes_types + report->mixes_ops + report->mixes_roots)
        return;
    set_name(&result->datatype_name, report->mixes_types ? NULL : first->type);
    set_name(&result->reduction_name, report->mixes_ops ? NULL : first->op);
    int datatype = name_index(datatype_names, first->type);
    int reduction = name_index(reduction_names, first->op);
    result->datatype = datatype < 0 ? DATATYPE_FLOAT : (enum datatype)datatype;
    result->reduction = reduction < 0 ? REDUCTION_SUM : (enum reduction)reduction;
    for (size_t i = 0; i < result->row_count; i++)
        name_variant(report, i);
}

/* Past the limit, a report's last place goes to whichever row is fastest. */
static void keep_row(struct table_reader *reader, struct report *report, const struct row *row,
                     const struct row_labels *labels)
{
    struct result *result = &report->table.result;
    size_t count = result->row_count;
    if (reader->kept_rows < MAX_KEPT_ROWS || count == 0) {
        reader->kept_rows++;
        *APPEND(report->labels, count) = *labels;
        *APPEND(result->rows, result->row_count) = *row;
    } else if (row->out_of_place.busbw > report->clearest.row.out_of_place.busbw) {
        const struct row *last = &result->rows[count - 1];
        result->failed_checks += last->out_of_place.wrong > 0 || last->in_place.wrong > 0;
        report->labels[count - 1] = *labels;
        result->rows[count - 1] = *row;
    } else {
        result->failed_checks += row->out_of_place.wrong > 0 || row->in_place.wrong > 0;
        return;
    }
    name_variant(report, count - 1);
}

/* Loose, since early versions and hypercube count (n-1)/n of the size, and times are rounded. */
static bool is_odd(const struct cell *cell, uint64_t bytes)
{
    double computed = (double)bytes / cell->time_us / 1000;
    return cell->algbw > 0 && cell->time_us >= 5 &&
           (cell->algbw > computed * 1.2 + 0.01 || cell->algbw < computed * 0.4 - 0.01);
}

void report_add_row(struct table_reader *reader, struct report *report, const struct draft *draft)
{
    struct table *table = &report->table;
    struct row row = draft->row;
    if (draft->halves < 2)
        row.in_place = UNMEASURED_CELL;
    else if (report->layout.in_place_first)
        row = (struct row){row.bytes, .out_of_place = row.in_place, .in_place = row.out_of_place};
    table->rows_read++;
    table->cells_read += draft->halves;
    table->busbw_sum += row.out_of_place.busbw + (draft->halves < 2 ? 0 : row.in_place.busbw);
    report->checks_out_of_place |= row.out_of_place.wrong != -1;
    report->checks_in_place |= row.in_place.wrong != -1;
    if (!table->times_the_cpu &&
        (is_odd(&row.out_of_place, row.bytes) || is_odd(&row.in_place, row.bytes)))
        evidence_add(&table->odd_rows, reader->line, "");
    note_labels(report, &draft->labels);
    keep_row(reader, report, &row, &draft->labels);
    if (row.out_of_place.busbw >= report->clearest.row.out_of_place.busbw) {
        report->clearest = *draft;
        report->clearest.row = row;
    }
}

void report_settle_draft(struct table_reader *reader, struct report *report)
{
    const struct evidence *origin = &report->draft_origin;
    struct table *table = &report->table;
    if (report->has_draft && report->draft.halves)
        report_add_row(reader, report, &report->draft);
    if (report->has_draft && !row_is_whole(&report->draft, &report->layout))
        evidence_add(report->draft.halves ? &table->halved_rows : &table->unread_rows, origin->line,
                     origin->text);
    report->has_draft = false;
    evidence_release(&report->draft_origin);
}

static void absorb(struct table_reader *reader, struct report *report, struct report *earlier)
{
    const struct result *result = &earlier->table.result;
    report_settle_draft(reader, earlier);
    for (size_t i = 0; i < result->row_count; i++)
        report_add_row(reader, report,
                       &(struct draft){result->rows[i], earlier->labels[i],
                                       .halves = isnan(result->rows[i].in_place.busbw) ? 1 : 2});
    for (size_t i = 0; i < result->hosts.count; i++)
        report_add_host(report, word_at(result->hosts.items[i]));
    report->table.first_line = earlier->table.first_line;
    report->table.copies += earlier->table.copies;
}

bool report_absorb_earlier(struct table_reader *reader, struct report *report)
{
    bool has_absorbed = false;
    while (reader->count >= 2 && reader->reports[reader->count - 1] == report) {
        struct report *earlier = reader->reports[reader->count - 2];
        if (earlier->stage >= STAGE_CHECKS || earlier->table.failures.count ||
            earlier->stream.rank != report->stream.rank ||
            strcmp(earlier->stream.host, report->stream.host) != 0)
            break;
        absorb(reader, report, earlier);
        report_remove(reader, reader->count - 2);
        has_absorbed = true;
    }
    return has_absorbed;
}

static uint64_t count_sizes(const struct sweep *sweep)
{
    if (!sweep->step || sweep->min_bytes > sweep->max_bytes)
        return 0;
    if (!sweep->multiplies)
        return (sweep->max_bytes - sweep->min_bytes) / sweep->step + 1;
    uint64_t count = 1;
    for (uint64_t size = sweep->min_bytes;
         size <= sweep->max_bytes / sweep->step && count < MAX_SWEEP_SIZES; size *= sweep->step)
        count++;
    return count < MAX_SWEEP_SIZES ? count : 0;
}

void report_close(struct table_reader *reader, struct report *report)
{
    struct result *result = &report->table.result;
    report_settle_draft(reader, report);
    bool is_exact_enough = report->table.has_footer && !result->failed_checks;
    for (size_t i = 0; i < result->row_count * 2; i++) {
        struct row *row = &result->rows[i / 2];
        int64_t *wrong = i % 2 ? &row->in_place.wrong : &row->out_of_place.wrong;
        if (*wrong == WRONG_UNDECIDED)
            *wrong = is_exact_enough ? 0 : -1;
    }
    report->table.sweep_sizes = count_sizes(&report->sweep);
    /* NCCL names a network also where it has no use for one. */
    if (result->hosts.count < 2)
        set_name(&result->transport, NULL);
    result->ended = report->table.has_footer;
    identify_collective(report, reader->file_hint);
}

void report_destroy(struct report *report)
{
    struct table *table = &report->table;
    result_release(&table->result);
    evidence_release(&table->failures);
    evidence_release(&table->unread_rows);
    evidence_release(&table->halved_rows);
    evidence_release(&table->odd_rows);
    evidence_release(&report->draft_origin);
    free(report->labels);
    free(report);
}
