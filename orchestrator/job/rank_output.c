#include "rank_output.h"

#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/protocol.h"
#include "common/secrets.h"
#include "common/text.h"
#include "common/untrusted.h"
#include "job/launch.h"

enum {
    KEPT_DIAGNOSTICS = 2048,
    KEPT_LINE = 200,
    NCCL_LOG = -1,
    MAX_LINE = 64 << 10,
    MAX_RECORD = 16 << 20,
};

static const int stream_fds[] = {STDOUT_FILENO, STDERR_FILENO, JOB_RECORDS_FD, NCCL_LOG};

static void read_line(void *context, const struct log_line *line)
{
    struct log_reader *reader = context;
    if (reader->is_muted)
        return;
    log_source_take(reader->source, line);
    const char *nccl = strstr(line->text, "NCCL INFO ");
    const char *text = nccl ? nccl : line->text;
    if (text[strspn(text, "# \t")]) {
        buffer_truncate(&reader->last_line, 0);
        buffer_append(&reader->last_line, text, strnlen(text, KEPT_DIAGNOSTICS));
    }
}

void log_reader_open(struct log_reader *reader, struct job_log *log, const char *host, int rank)
{
    reader->source = job_log_add_source(log, NULL, host, rank);
    reader->lines = log_lines_create(read_line, reader);
}

void log_reader_close(struct log_reader *reader)
{
    if (reader->lines) {
        log_lines_finish(reader->lines);
        log_source_end(reader->source);
    }
    buffer_release(&reader->last_line);
}

void rank_output_open(struct rank_output *output, const struct job *job, const struct node *node,
                      uint32_t rank, struct job_log *log)
{
    output->job = job;
    output->node = node;
    output->rank = rank;
    output->log.path = xformat("%s/" RANK_LOG_NAME, job->logs, rank, node->host->name);
    capped_log_write(&output->log, "", 0);
    output->nccl_log.path = xformat("%s/" NCCL_LOG_NAME, job->logs, rank, node->host->name);
    log_reader_open(&output->reader, log, node->host->name, (int)rank);
}

void job_echo(UNUSED void *context, const struct node *node, UNUSED int fd, const char *lines,
              size_t size)
{
    for (const char *end, *next = lines; (end = memchr(next, '\n', size - (size_t)(next - lines)));
         next = end + 1)
        console_note(VERBOSITY_VERBOSE, "%s: %.*s", node->host->name, (int)(end - next), next);
}

static void pass_records(const struct rank_output *output, const char *lines, size_t size)
{
    const struct job *job = output->job;
    for (const char *end, *next = lines; (end = memchr(next, '\n', size - (size_t)(next - lines)));
         next = end + 1)
        job->record(job->context, output->node, next, (size_t)(end - next));
}

static void show(struct rank_output *output, int fd, struct span lines)
{
    const struct job *job = output->job;
    AUTO(buffer) labelled = {0};
    if (job->launch && job->launch->labels_lines) {
        label_lines(&labelled, output->node->host->name, output->rank, lines,
                    &output->is_mid_line[fd == STDERR_FILENO]);
        lines = (struct span){labelled.data, labelled.size};
    }
    job->output(job->context, output->node, fd, lines.data, lines.size);
}

static void pass_on(struct rank_output *output, size_t stream, size_t size)
{
    const struct job *job = output->job;
    struct buffer *lines = &output->partial_lines[stream];
    int fd = stream_fds[stream];
    if (fd != JOB_RECORDS_FD) {
        capped_log_write(fd == NCCL_LOG ? &output->nccl_log : &output->log, lines->data, size);
        log_lines_feed(output->reader.lines, lines->data, size);
        if (fd != NCCL_LOG)
            show(output, fd, (struct span){lines->data, size});
    } else if (job->record) {
        pass_records(output, lines->data, size);
    }
    buffer_consume(lines, size);
}

void rank_output_take(struct rank_output *output, uint8_t report, const char *data, size_t size)
{
    size_t stream = (size_t)report - JOB_RANK_OUTPUT;
    if (stream >= COUNT_OF(stream_fds))
        return;
    if (report == JOB_RANK_DIAGNOSTICS) {
        struct buffer *last = &output->last_diagnostics;
        buffer_append(last, data, size);
        buffer_consume(last, last->size > KEPT_DIAGNOSTICS ? last->size - KEPT_DIAGNOSTICS : 0);
    }
    struct buffer *lines = &output->partial_lines[stream];
    const char *last_newline = memrchr(data, '\n', size);
    size_t whole = output->job->launch ? output_whole_lines(data, size)
                   : last_newline      ? (size_t)(last_newline + 1 - data)
                                       : 0;
    buffer_append(lines, data, size);
    if (whole)
        pass_on(output, stream, lines->size - (size - whole));
    else if (lines->size > (report == JOB_RANK_RECORDS ? MAX_RECORD : MAX_LINE))
        pass_on(output, stream, lines->size);
}

char *rank_output_last_line(const struct rank_output *output)
{
    if (!output->reader.last_line.size)
        return NULL;
    AUTO_FREE char *masked = secret_mask_text(output->reader.last_line.data);
    return untrusted_to_line(masked, KEPT_LINE);
}

void rank_output_close(struct rank_output *output, struct rank_outcome *rank)
{
    for (size_t stream = 0; stream < COUNT_OF(stream_fds); stream++) {
        struct buffer *lines = &output->partial_lines[stream];
        if (lines->size) {
            buffer_append_char(lines, '\n');
            pass_on(output, stream, lines->size);
        }
        buffer_release(lines);
    }
    log_reader_close(&output->reader);
    rank->log = output->reader.source;
    rank->last_words = output->last_diagnostics;
    free(output->nccl_log.path);
    free(output->log.path);
}
