/* Reading the logs that a launch has on its hosts. */
#include <string.h>

#include "common/frame.h"
#include "common/text.h"
#include "fleet/task.h"
#include "job/kept.h"

enum {
    MAX_PIECE = 64 << 10,
    MAX_LINE = 64 << 10,
    MAX_LOGS = 4096, /* of one host */
    WINDOW = 256 << 10,
    FOLLOW_TIMEOUT_SECONDS = 600,
};

struct known_log {
    char *name;
    uint64_t offset;
    struct buffer partial_line;
    bool state;
};

struct host_logs {
    const struct log_query *query;
    size_t place;
    struct node *node;
    struct task *task;
    struct frame_splitter pieces;
    struct known_log *logs;
    size_t log_count;
    bool is_done;
};

struct log_reading {
    const char *id;
    struct host_logs *hosts;
    size_t count;
};

static void pass_on(struct host_logs *host, struct known_log *log, size_t size)
{
    host->query->lines(host->query->context, host->place, log->name,
                       (struct span){log->partial_line.data, size}, &log->state);
    buffer_consume(&log->partial_line, size);
}

static void end_line(struct host_logs *host, struct known_log *log)
{
    if (!log->partial_line.size)
        return;
    buffer_append_char(&log->partial_line, '\n');
    pass_on(host, log, log->partial_line.size);
}

static struct known_log *find_log(struct host_logs *host, const struct log_piece *piece)
{
    for (size_t i = 0; i < host->log_count; i++)
        if (strcmp(host->logs[i].name, piece->name) == 0)
            return &host->logs[i];
    if (host->log_count == MAX_LOGS)
        return NULL;
    struct known_log *log = APPEND(host->logs, host->log_count);
    log->name = xstrdup(piece->name);
    log->offset = host->query->last_lines == ALL_LINES ? 0 : piece->offset;
    return log;
}

static void take_piece(struct host_logs *host, const struct log_piece *piece)
{
    const struct log_query *query = host->query;
    struct known_log *log = find_log(host, piece);
    if (!log)
        return;
    if (piece->offset > log->offset) {
        end_line(host, log);
        if (query->gap)
            query->gap(query->context, host->place, log->name, piece->offset - log->offset);
    }
    log->offset = piece->offset + piece->data.size;
    size_t whole = output_whole_lines(piece->data.data, piece->data.size);
    buffer_append(&log->partial_line, piece->data.data, piece->data.size);
    if (whole)
        pass_on(host, log, log->partial_line.size - (piece->data.size - whole));
    else if (log->partial_line.size > MAX_LINE)
        pass_on(host, log, log->partial_line.size);
}

static void on_output(void *context, const char *data, size_t size)
{
    struct host_logs *host = context;
    struct frame frame;
    int found;
    frame_splitter_feed(&host->pieces, data, size);
    while ((found = frame_splitter_next(&host->pieces, MAX_PIECE, &frame)) > 0) {
        struct log_piece piece =
            log_piece_get(&(struct wire_reader){frame.payload, frame.size, false});
        take_piece(host, &piece);
    }
    if (found < 0)
        frame_splitter_release(&host->pieces);
}

static void on_ended(void *context, int status, const char *cause)
{
    struct host_logs *host = context;
    host->task = NULL;
    host->is_done = status != TASK_LOST;
    frame_splitter_release(&host->pieces);
    if (status)
        task_blame(host->node, "read the job's logs", status, cause);
}

/* After a broken connection, from where each log stood. */
static void start_reading(const char *id, struct host_logs *host)
{
    static const struct task_events events = {.output = on_output, .ended = on_ended};
    const struct log_query *query = host->query;
    AUTO(buffer) arguments = {0};
    log_request_put(&arguments,
                    &(struct log_request){id, query->patterns, query->last_lines, query->follows});
    for (size_t i = 0; i < host->log_count; i++)
        log_piece_put(&arguments,
                      &(struct log_piece){host->logs[i].name, host->logs[i].offset, {"", 0}});
    host->task = task_start(host->node, TASK_READ_LOGS, &arguments, &events, host);
    task_expect_silence(host->task, query->follows);
    task_widen_window(host->task, query->keeps_order ? WINDOW : 0);
}

static bool are_read(void *context)
{
    struct log_reading *reading = context;
    bool is_any_left = false;
    for (struct host_logs *host = reading->hosts; host < reading->hosts + reading->count; host++) {
        if (host->is_done || (is_any_left && host->query->keeps_order))
            continue;
        if (!host->task && node_is_usable(host->node))
            start_reading(reading->id, host);
        host->is_done = !host->task && !node_is_away(host->node);
        is_any_left |= !host->is_done;
    }
    return !is_any_left;
}

void job_read_logs(struct fleet *fleet, const struct job_record *record,
                   const struct log_query *query)
{
    AUTO_FREE struct host_logs *hosts = xcalloc(record->hosts.count, sizeof(*hosts));
    struct log_reading reading = {record->id, hosts, 0};
    for (size_t i = 0; i < record->hosts.count; i++)
        if (record->shares[i].node)
            hosts[reading.count++] = (struct host_logs){query, i, .node = record->shares[i].node};
    if (query->follows)
        fleet_set_away_timeout(fleet, FOLLOW_TIMEOUT_SECONDS);
    fleet_wait(fleet, are_read, &reading);
    for (struct host_logs *host = hosts; host < hosts + reading.count; host++) {
        for (size_t i = 0; i < host->log_count; i++) {
            end_line(host, &host->logs[i]);
            free(host->logs[i].name);
            buffer_release(&host->logs[i].partial_line);
        }
        free(host->logs);
    }
}
