/* Whether a table is whole and adds up, and what to say if it does not. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/units.h"
#include "report.h"

#define GET_THE_ORIGINAL "import the log as the program wrote it"

static bool matches_checksum(const struct table *table, double *average)
{
    const struct row *peak = result_peak(&table->result);
    *average = table->cells_read ? table->busbw_sum / (double)table->cells_read : 0;
    /* Cells have two decimals, or one from 1000 on, and the average has six digits. */
    double rounding = (peak && peak->out_of_place.busbw > 900 ? 0.06 : 0.006) + *average * 1e-5;
    return !(fabs(*average - table->printed_average) > rounding);
}

static void report_rows(const struct evidence *rows, enum severity severity, const char *where,
                        const char *fault, struct findings *findings)
{
    if (rows->count)
        findings_add(findings, severity, FINDING_ROW_UNREADABLE, NULL, "",
                     "%s: %" PRIu64 " row%s %s, the first at line %" PRIu64 "%s%s%s", where,
                     rows->count, plural(rows->count), fault, rows->line, *rows->text ? ": \"" : "",
                     rows->text, *rows->text ? "\"" : "");
}

static void remark(const struct table *table, const char *where, struct findings *findings)
{
    report_rows(&table->odd_rows, SEVERITY_WARNING, where, "with an algbw that is not size / time",
                findings);
    if (table->times_the_cpu)
        findings_add(findings, SEVERITY_NOTE, FINDING_CPU_TIME, NULL, "",
                     "%s: it ran with -C 1, so its times are the CPU's and not the collective's",
                     where);
}

bool table_audit(const struct table *table, const char *where, struct findings *findings)
{
    double average;
    bool matches = matches_checksum(table, &average);
    bool lacks_sizes = table->sweep_sizes && table->rows_read % table->sweep_sizes;
    bool has_average = !isnan(table->printed_average);
    bool is_proven = table->has_footer && matches && has_average && !lacks_sizes;
    /* Some forks print one half under a heading for two. */
    bool is_one_sided = table->has_footer && table->halved_rows.count == table->rows_read;
    enum severity severity = is_proven || !table->has_footer ? SEVERITY_WARNING : SEVERITY_ERROR;
    report_rows(&table->unread_rows, severity, where, "could not be read", findings);
    if (!is_one_sided)
        report_rows(&table->halved_rows, severity, where, "without the second half", findings);
    remark(table, where, findings);
    if (!table->has_footer || !table->rows_read)
        return false;
    /* With -a 0 the rows are one thread's, and the average is of all. */
    bool is_close = table->has_threads && table->sweep_sizes && !lacks_sizes &&
                    fabs(average - table->printed_average) < average / 50;
    if (!matches)
        findings_add(findings, is_close ? SEVERITY_WARNING : SEVERITY_ERROR,
                     FINDING_CHECKSUM_MISMATCH, NULL, GET_THE_ORIGINAL,
                     "%s: rows are missing or altered%s: the %" PRIu64
                     " row%s read average %g GB/s, and the log prints %g",
                     where, is_close ? ", unless it ran with -a 0" : "", table->rows_read,
                     plural(table->rows_read), average, table->printed_average);
    else if (lacks_sizes)
        findings_add(findings, has_average ? SEVERITY_WARNING : SEVERITY_ERROR,
                     FINDING_ROWS_MISSING, NULL, GET_THE_ORIGINAL,
                     "%s: its settings call for %" PRIu64 " sizes, and it has %" PRIu64 " row%s",
                     where, table->sweep_sizes, table->rows_read, plural(table->rows_read));
    else if (!has_average)
        findings_add(findings, SEVERITY_NOTE, FINDING_CHECKSUM_MISSING, NULL, "",
                     "%s: it prints no average to check its rows against", where);
    bool has_lost_rows = (lacks_sizes && !has_average) || table->unread_rows.count ||
                         (table->halved_rows.count && !is_one_sided);
    return is_proven || ((matches || is_close) && !has_lost_rows);
}

static void report_ending(const struct table *table, const char *where, struct findings *findings)
{
    if (table->failures.count)
        findings_add(findings, SEVERITY_ERROR, FINDING_RUN_INCOMPLETE, NULL, "",
                     "%s: the run failed after %" PRIu64 " row%s; line %" PRIu64 " says \"%s\"",
                     where, table->rows_read, plural(table->rows_read), table->failures.line,
                     table->failures.text);
    else if (!table->has_footer)
        findings_add(findings, SEVERITY_ERROR, FINDING_RUN_INCOMPLETE, NULL, "",
                     "%s: the table stops at line %" PRIu64 " after %" PRIu64
                     " row%s, with no footer",
                     where, table->last_line, table->rows_read, plural(table->rows_read));
    else if (!table->rows_read)
        findings_add(findings, SEVERITY_ERROR, FINDING_RUN_INCOMPLETE, NULL, "",
                     "%s: the table has no rows", where);
}

void table_check(struct table *table, const char *name, struct findings *findings)
{
    struct result *result = &table->result;
    char *where = xformat("%s:%" PRIu64, name, table->first_line);
    bool is_wrong = result_wrong_values(result) > 0;
    if (is_wrong)
        findings_add(findings, SEVERITY_ERROR, FINDING_WRONG_RESULTS, NULL, WRONG_RESULTS_FIX,
                     "%s: the collective gave wrong values", where);
    if (table->is_below_own_minimum)
        findings_add(findings, SEVERITY_ERROR, FINDING_BANDWIDTH_LOW, NULL, SLOW_TABLE_FIX,
                     "%s: the average of %g GB/s failed the run's NCCL_TESTS_MIN_BW", where,
                     table->printed_average);
    /* After either of those the program ends with a failure, which says nothing new. */
    bool has_failed =
        table->failures.count && !(table->has_footer && (is_wrong || table->is_below_own_minimum));
    if (table->copies <= 1 && (has_failed || !table->has_footer || !table->rows_read))
        report_ending(table, where, findings);
    result->complete = table->copies <= 1 && table_audit(table, where, findings) && !has_failed;
    result->passed = result->complete && !is_wrong && !table->is_below_own_minimum;
    free(result->source);
    result->source = where;
}

bool table_reader_check_rest(struct table_reader *reader, const char *name,
                             struct findings *findings)
{
    bool have_passed = !reader->omitted_failures;
    for (size_t i = 1; i < reader->count; i++) {
        table_check(&reader->reports[i]->table, name, findings);
        have_passed &= reader->reports[i]->table.result.passed;
    }
    return have_passed;
}

/* One rank alone measures nothing, so the same run of one rank on the next host was no choice. */
static bool are_twins(const struct report *first, const struct report *second)
{
    const struct result *one = &first->table.result;
    const struct result *other = &second->table.result;
    return one->ranks == 1 && other->ranks == 1 && one->hosts.count && other->hosts.count &&
           strcmp(one->hosts.items[0], other->hosts.items[0]) != 0 &&
           one->collective == other->collective && first->sweep.step == second->sweep.step &&
           first->sweep.max_bytes == second->sweep.max_bytes;
}

bool table_reader_saw_loners(const struct table_reader *reader)
{
    bool has_first_rank = false;
    bool has_other_rank = false;
    for (size_t i = 0; i < reader->count; i++) {
        const struct report *report = reader->reports[i];
        has_first_rank |= report->table.launcher_rank == 0;
        has_other_rank |= report->table.launcher_rank > 0 && report->table.copies > 0;
        if (report->table.copies > 1 || (i && are_twins(reader->reports[i - 1], report)))
            return true;
    }
    return has_first_rank && has_other_rank;
}

static void report_omissions(const struct table_reader *reader, const char *name,
                             struct findings *findings)
{
    static const char fix[] = "split the log to see them";
    uint64_t rows = 0;
    for (size_t i = 0; i < reader->count; i++)
        rows += reader->reports[i]->table.rows_read - reader->reports[i]->table.result.row_count;
    if (rows)
        findings_add(findings, SEVERITY_WARNING, FINDING_LOG_TOO_LONG, NULL, fix,
                     "%s: %" PRIu64 " rows past the first %d were checked and are not listed", name,
                     rows, MAX_KEPT_ROWS);
    if (reader->omitted_reports)
        findings_add(findings, reader->omitted_failures ? SEVERITY_ERROR : SEVERITY_WARNING,
                     FINDING_LOG_TOO_LONG, NULL, fix,
                     "%s: %" PRIu64 " more runs were checked and are not listed; %" PRIu64
                     " of them failed",
                     name, reader->omitted_reports, reader->omitted_failures);
}

void table_reader_check(struct table_reader *reader, const char *name, struct findings *findings)
{
    bool saw_loners = table_reader_saw_loners(reader);
    if (saw_loners)
        findings_add(findings, SEVERITY_ERROR, FINDING_MPI_NOT_LINKED, NULL, MPI_NOT_LINKED_FIX,
                     "%s: each process printed its own report with its own rank 0, so nothing was "
                     "measured between them",
                     name);
    bool has_lone_rank = false;
    for (size_t i = 0; i < reader->count; i++) {
        struct table *table = &reader->reports[i]->table;
        table_check(table, name, findings);
        if (saw_loners && (table->result.ranks == 1 || table->launcher_rank >= 0))
            table->result.passed = false;
        has_lone_rank |= table->result.ranks == 1 && table->result.passed;
    }
    if (has_lone_rank)
        findings_add(findings, SEVERITY_NOTE, FINDING_SINGLE_RANK, NULL,
                     "if more were meant, give -g or " MPI_NOT_LINKED_FIX,
                     "%s: a run with one rank moves nothing between GPUs", name);
    report_omissions(reader, name, findings);
}
