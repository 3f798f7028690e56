#include "rank_output.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/protocol.h"
#include "report/spool.h"

enum {
    MAX_LOG = 64 << 20,
    KEPT_HEAD = 8192,
    KEPT_DIAGNOSTICS = 2048,
    MAX_LINE = 64 << 10,
    MAX_RECORD = 16 << 20,
};

static const int stream_fds[] = {STDOUT_FILENO, STDERR_FILENO, JOB_RECORDS_FD};

void log_write(struct log *log, const char *data, size_t size)
{
    static const char notice[] = "\n[nccl-orchestrate: the rest was dropped; a log holds 64 MiB]\n";
    buffer_append_capped(&log->head, data, size, KEPT_HEAD);
    if (log->size > MAX_LOG)
        return;
    log->size += size;
    spool_append_to_file(log->path, data, size);
    if (log->size > MAX_LOG)
        spool_append_to_file(log->path, notice, strlen(notice));
}

void log_release(struct log *log)
{
    free(log->path);
    buffer_release(&log->head);
}

void rank_output_open(struct rank_output *output, const struct job *job, const struct node *node,
                      uint32_t rank)
{
    output->job = job;
    output->node = node;
    output->log.path = xformat("%s/rank%u.%s.log", job->logs, rank, node->host->name);
    log_write(&output->log, "", 0);
}

static void pass_on(struct rank_output *output, size_t stream, size_t size)
{
    struct buffer *lines = &output->partial_lines[stream];
    if (stream_fds[stream] != JOB_RECORDS_FD)
        log_write(&output->log, lines->data, size);
    if (output->job->output)
        output->job->output(output->job->context, output->node, stream_fds[stream], lines->data,
                            size);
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
    buffer_append(lines, data, size);
    if (last_newline)
        pass_on(output, stream, lines->size - (size_t)(data + size - last_newline - 1));
    else if (lines->size > (report == JOB_RANK_RECORDS ? MAX_RECORD : MAX_LINE))
        pass_on(output, stream, lines->size);
}

void rank_output_close(struct rank_output *output, struct buffer *last_words)
{
    for (size_t stream = 0; stream < COUNT_OF(stream_fds); stream++) {
        struct buffer *lines = &output->partial_lines[stream];
        if (lines->size) {
            buffer_append_char(lines, '\n');
            pass_on(output, stream, lines->size);
        }
        buffer_release(lines);
    }
    *last_words = output->last_diagnostics;
    log_release(&output->log);
}
