#include "host_log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

enum {
    KEPT_END = 2 * HOST_LOG_PART_SIZE
};

void host_log_append(struct host_log *log, const char *data, size_t size)
{
    buffer_append(&log->unwritten, data, size);
    log->size += size;
}

static char *part_path(const struct host_log *log, uint64_t start)
{
    return start ? xformat("%s.%" PRIu64, log->path, start) : xstrdup(log->path);
}

size_t host_log_parse_name(const char *name, uint64_t *start)
{
    const char *dot = strrchr(name, '.');
    size_t size = dot ? (size_t)(dot - name) : 0;
    if (size > strlen(".log") && text_starts_with(dot - strlen(".log"), ".log") &&
        text_to_number(dot + 1, INT64_MAX, start))
        return size;
    *start = 0;
    return strlen(name);
}

/* For a new part: the first stays, and so do the last that hold the end. */
static void drop_middle(struct host_log *log)
{
    while (log->part_count > 2) {
        uint64_t later = 0;
        for (size_t i = 2; i < log->part_count; i++)
            later += log->parts[i].end - log->parts[i].start;
        if (later < KEPT_END && log->part_count < HOST_LOG_MAX_PARTS)
            break;
        AUTO_FREE char *path = part_path(log, log->parts[1].start);
        unlink(path);
        memmove(log->parts + 1, log->parts + 2, (--log->part_count - 1) * sizeof(*log->parts));
    }
}

/* Opened each time, since NFS may tell of a full disk only on closing. Returns what it wrote. */
static size_t write_part(const struct host_log *log, struct host_log_part part)
{
    AUTO_FREE char *path = part_path(log, part.start);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return 0;
    off_t old_size = (off_t)(part.end - part.start);
    ssize_t written = pwrite(fd, log->unwritten.data, log->unwritten.size, old_size);
    if (log->is_precious)
        fdatasync(fd);
    if (close(fd) == 0 && written > 0)
        return (size_t)written;
    UNUSED int undone = old_size ? truncate(path, old_size) : unlink(path);
    return 0;
}

/* From the start of a line, if there is one. */
static void keep_only_end(struct buffer *text)
{
    if (text->size <= HOST_LOG_KEPT_UNWRITTEN)
        return;
    size_t cut = text->size - HOST_LOG_KEPT_UNWRITTEN;
    const char *newline = memchr(text->data + cut, '\n', HOST_LOG_KEPT_UNWRITTEN - 1);
    buffer_consume(text, newline ? (size_t)(newline + 1 - text->data) : cut);
}

void host_log_flush(struct host_log *log)
{
    while (log->unwritten.size) {
        uint64_t start = log->size - log->unwritten.size;
        struct host_log_part *last = log->part_count ? &log->parts[log->part_count - 1] : NULL;
        bool goes_on = last && last->end == start && last->end - last->start < HOST_LOG_PART_SIZE;
        if (!goes_on)
            drop_middle(log);
        size_t written = write_part(log, goes_on ? *last : (struct host_log_part){start, start});
        if (!written)
            break;
        if (!goes_on) {
            last = &log->parts[log->part_count++];
            last->start = start;
        }
        last->end = start + written;
        buffer_consume(&log->unwritten, written);
    }
    if (!log->is_precious)
        keep_only_end(&log->unwritten);
}

void host_log_release(struct host_log *log)
{
    buffer_release(&log->unwritten);
}
