/* Decides which report each line belongs to. Every process or host with a prefix has its own. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/untrusted.h"
#include "report.h"

enum {
    BLOCK_SIZE = 32,
    MAX_USAGE = 200
};

struct table_reader *table_reader_create(const char *name_hint)
{
    struct table_reader *reader = xcalloc(1, sizeof(*reader));
    reader->reports = xcalloc(MAX_REPORTS, sizeof(struct report *));
    identify_hint(path_name(name_hint), reader->file_hint);
    return reader;
}

static struct report *latest_report(const struct table_reader *reader,
                                    const struct log_prefix *stream)
{
    for (size_t i = reader->count; i-- > 0;) {
        const struct log_prefix *own = &reader->reports[i]->stream;
        if (own->rank == stream->rank && *own->host == *stream->host &&
            (!*own->host || strcmp(own->host, stream->host) == 0))
            return reader->reports[i];
    }
    /* A launcher tags the start of a line, and so not always the piece after another's line. */
    bool is_untagged = stream->rank < 0 && !*stream->host;
    struct report *last = reader->count ? reader->reports[reader->count - 1] : NULL;
    return is_untagged && last && last->stage < STAGE_AVERAGE ? last : NULL;
}

/* The report that has this part next, which is a new one where the latest is past it. */
static struct report *report_for(struct table_reader *reader, const struct log_prefix *stream,
                                 enum stage stage, const char *text)
{
    struct report *report = latest_report(reader, stream);
    bool repeats = stage == STAGE_ROWS || stage == STAGE_DEVICES;
    bool is_past = report && (report->stage > stage || (report->stage == stage && !repeats));
    if (report && report->stage == STAGE_DEVICES && heading_is_first_device(text)) {
        report_absorb_earlier(reader, report);
    } else if (is_past && report->table.copies > 1 && report->footers < report->table.copies) {
        is_past = false;
    } else if (is_past && stage >= STAGE_ROWS && report_absorb_earlier(reader, report)) {
        report->table.copies = report->table.copies > 1 ? report->table.copies : 2;
        is_past = false;
    }
    if (report && stage != STAGE_ROWS)
        report_settle_draft(reader, report);
    if (!report || is_past)
        report = report_open(reader, stream);
    report->stage = stage > report->stage ? stage : report->stage;
    report->table.last_line = reader->line;
    return report;
}

static bool tells_of_failure(const char *text)
{
    static const char *const signs[] = {
        "Test NCCL failure", "Test CUDA failure", "Test failure",  "Test timeout",
        "Test HIP failure",  "Cuda failure ",     "NCCL failure ", "Invalid number of GPUs"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (line_find(text, signs[i]))
            return true;
    return false;
}

/* "Test failure" is a link in the chain of calls, and says less than any other kind. */
static void note_failure(struct evidence *failures, uint64_t line, const char *text)
{
    if (failures->count && line_find(failures->text, "Test failure") &&
        !line_find(text, "Test failure"))
        evidence_release(failures);
    evidence_add(failures, line, text);
}

static void take_aside(struct table_reader *reader, struct report *own, const char *text,
                       bool may_complain)
{
    struct report *report = own || !reader->count ? own : reader->reports[reader->count - 1];
    if (report)
        heading_read_aside(report, text);
    if (!may_complain)
        return;
    if (report && tells_of_failure(text))
        note_failure(&report->table.failures, reader->line, text);
    else if (line_find(text, "_perf") && !line_find(text, "test concluded"))
        identify_hint(text, reader->hint);
    if (!reader->usage &&
        (line_find(text, "USAGE: ") || line_find(text, "invalid option") ||
         line_find(text, "unrecognized option") || line_find(text, "requires an arg")))
        reader->usage = untrusted_to_line(text, MAX_USAGE);
}

/* Returns what is left of the line after any row, or piece of one, in it. */
static const char *take_rows(struct table_reader *reader, const struct log_prefix *stream,
                             const char *text)
{
    struct report *report = latest_report(reader, stream);
    bool is_open = report && report->stage < STAGE_CHECKS;
    const char *start = row_find(text, is_open ? &report->layout : &usual_layout);
    const char *rest = text;
    if (start && (is_open || row_is_likely(start))) {
        report = report_for(reader, stream, STAGE_ROWS, text);
        report_settle_draft(reader, report);
        rest = row_begin(&report->draft, start, &report->layout, &report->table.result.hosts);
        report->has_draft = true;
        if (!row_is_whole(&report->draft, &report->layout))
            evidence_add(&report->draft_origin, reader->line, start);
    } else if (report && report->has_draft) {
        rest = row_resume(&report->draft, text, &report->layout, &report->table.result.hosts);
    }
    if (rest != text)
        report->table.last_line = reader->line;
    reader->took_all = rest != text && start == past_separators(text) && !*past_separators(rest);
    if (rest != text && row_is_whole(&report->draft, &report->layout))
        report_settle_draft(reader, report);
    else if (rest == text && is_open && report->stage >= STAGE_COLUMNS && row_is_likely(text))
        evidence_add(&report->table.unread_rows, reader->line, text);
    return rest;
}

static inline bool has_table_mark(const char *text, size_t size)
{
    unsigned char mark = 0;
    for (size_t i = 0; i < size; i++)
        mark |= (text[i] == '#') | (text[i] == '\t') | (text[i] == '|') | (text[i] == '<') |
                ((text[i] == ' ') & (text[i + 1] == ' '));
    return mark;
}

/*
 * Most of a long log. A row that shares a line with NCCL's shows by its padding or its tag. The
 * blocks have a fixed size, which the compiler checks in one step; the last overlaps.
 */
static bool is_only_nccl_info(const char *text)
{
    size_t size = isalpha((unsigned char)*text) ? strlen(text) : 0;
    if (size < BLOCK_SIZE)
        return false;
    for (size_t at = 0; at + BLOCK_SIZE < size; at += BLOCK_SIZE)
        if (has_table_mark(text + at, BLOCK_SIZE))
            return false;
    return !has_table_mark(text + size - BLOCK_SIZE, BLOCK_SIZE) && line_find(text, "] NCCL INFO ");
}

static void take_heading(struct table_reader *reader, const struct log_prefix *stream,
                         const char *text, bool may_complain)
{
    enum stage stage = heading_stage(text);
    if (stage == STAGE_NONE)
        take_aside(reader, latest_report(reader, stream), text, may_complain);
    else
        heading_read(report_for(reader, stream, stage, text), stage, text);
}

static void take_text(struct table_reader *reader, const struct log_prefix *stream,
                      const char *text)
{
    const char *rest = take_rows(reader, stream, text);
    /* Lines of processes that write to one file can run together. */
    while (rest != text && row_find(rest, &usual_layout)) {
        text = rest;
        rest = take_rows(reader, stream, text);
        reader->took_all = false;
    }
    if (!*past_separators(rest + (*rest == '#')))
        return;
    const char *nccl = line_find(rest, "NCCL ");
    bool is_nccl_log = nccl && (line_find(nccl, "NCCL INFO ") || line_find(nccl, "NCCL WARN ")) &&
                       !strchr(rest, '#');
    if (is_nccl_log)
        take_aside(reader, latest_report(reader, stream), rest, false);
    else
        take_heading(reader, stream, rest, true);
}

/* Joins what one rank wrote around a tag inside the line, and sets apart what others wrote. */
static void take_tagged(struct table_reader *reader, const struct log_line *line)
{
    struct log_prefix stream = line->prefix;
    struct buffer *piece = &reader->piece;
    buffer_truncate(piece, 0);
    for (const char *next = line->text; *next;) {
        struct log_prefix tag = stream;
        size_t length = log_prefix_mpirun_tag(next, &tag);
        if (length && (tag.rank != stream.rank || tag.is_stderr != stream.is_stderr)) {
            take_text(reader, &stream, buffer_text(piece));
            buffer_truncate(piece, 0);
            stream = tag;
        }
        if (!length) {
            length = 1 + strcspn(next + 1, "[");
            buffer_append(piece, next, length);
        }
        next += length;
    }
    take_text(reader, &stream, buffer_text(piece));
    reader->took_all = false;
}

/* "12: " is a rank of srun's, unless it has counted the lines all along. */
static bool is_numbered(struct table_reader *reader, const struct log_line *line)
{
    int64_t offset = line->prefix.rank - (int64_t)line->number;
    if (line->prefix.rank < 0 || reader->has_ranks)
        return false;
    reader->has_ranks =
        line->prefix.rank == 0 || (reader->has_numbers && offset != reader->number_offset);
    reader->has_numbers = true;
    reader->number_offset = offset;
    return !reader->has_ranks;
}

void table_reader_take(void *context, const struct log_line *line)
{
    struct table_reader *reader = context;
    reader->line = line->number;
    reader->took_all = false;
    if (json_scan_take(reader, line) || !*line->text)
        return;
    reader->has_text = true;
    static const struct log_prefix unranked = {.rank = -1};
    const struct log_prefix *stream = is_numbered(reader, line) ? &unranked : &line->prefix;
    if (heading_stands_alone(line->text)) {
        reader->took_all = true;
        if (line->text[1])
            take_heading(reader, stream, line->text, false);
        return;
    }
    struct report *own = latest_report(reader, stream);
    if (!(own && own->has_draft) && is_only_nccl_info(line->text))
        take_aside(reader, own, line->text, false);
    else if (stream != &unranked && line_find(line->text, "]<std"))
        take_tagged(reader, line);
    else
        take_text(reader, stream, line->text);
}

bool table_reader_took_all(const struct table_reader *reader)
{
    return reader->took_all;
}

/* A line of prose can look like one part of a report. */
static bool is_stray(const struct report *report)
{
    const struct table *table = &report->table;
    return !table->rows_read && !report->layout.is_stated && !report->sweep.step &&
           !table->result.collective_name && !table->result.library && !table->failures.count &&
           !table->result.failed_checks && !table->unread_rows.count;
}

void table_reader_finish(struct table_reader *reader)
{
    json_scan_end(reader);
    size_t kept = 0;
    for (size_t i = 0; i < reader->count; i++) {
        struct report *report = reader->reports[i];
        report_settle_draft(reader, report);
        if (is_stray(report)) {
            report_destroy(report);
            continue;
        }
        report_close(reader, report);
        reader->reports[kept++] = report;
    }
    reader->count = kept;
}

size_t table_reader_count(const struct table_reader *reader)
{
    return reader->count;
}

struct table *table_reader_get(const struct table_reader *reader, size_t index)
{
    return &reader->reports[index]->table;
}

const char *table_reader_usage(const struct table_reader *reader)
{
    return reader->usage;
}

void table_reader_destroy(struct table_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->count; i++)
        report_destroy(reader->reports[i]);
    buffer_release(&reader->piece);
    buffer_release(&reader->json.key);
    buffer_release(&reader->json.value);
    free(reader->reports);
    free(reader->usage);
    free(reader);
}
