/* The task that sends a job's logs, and can follow them. */
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/files.h"
#include "common/frame.h"
#include "common/keeper.h"
#include "common/name_table.h"
#include "host_log.h"
#include "place.h"

enum {
    BLOCK = 32 << 10,
    FOLLOW_MICROSECONDS = 250000,
};

struct log_reading {
    struct log_request request;
    char *folder;
    struct name_table cursors; /* each a uint64_t: how far the controller has that log */
};

/* An open part of a log. */
struct part {
    int fd;
    uint64_t start;
    uint64_t end;
};

static struct part part_open(const struct log_reading *reading, const char *name)
{
    AUTO_FREE char *path = xformat("%s/%s", reading->folder, name);
    struct part part = {.fd = open(path, O_RDONLY | O_CLOEXEC)};
    struct stat status = {0};
    host_log_parse_name(name, &part.start);
    if (part.fd >= 0)
        fstat(part.fd, &status);
    part.end = part.start + (uint64_t)status.st_size;
    return part;
}

static void part_release(struct part *part)
{
    if (part->fd >= 0)
        close(part->fd);
}

/* Where the last lines start, in the log that has these parts. */
static uint64_t find_last_lines(const struct log_reading *reading, char *const *names, size_t count)
{
    static char block[BLOCK];
    uint64_t newlines = 0;
    for (size_t i = count; i-- > 0 && reading->request.last_lines != ALL_LINES;) {
        AUTO(part) part = part_open(reading, names[i]);
        for (uint64_t left = part.end - part.start; left;) {
            size_t size = left < BLOCK ? (size_t)left : BLOCK;
            left -= size;
            if (pread(part.fd, block, size, (off_t)left) != (ssize_t)size)
                break;
            while (size--)
                if (block[size] == '\n' && newlines++ == reading->request.last_lines)
                    return part.start + left + size + 1;
        }
    }
    return 0;
}

static int send_part(const char *log_name, const struct part *part, uint64_t *cursor)
{
    static char block[BLOCK];
    for (uint64_t at = *cursor > part->start ? *cursor : part->start; at < part->end;
         at = *cursor) {
        ssize_t got = pread(part->fd, block, BLOCK, (off_t)(at - part->start));
        if (got <= 0)
            break;
        AUTO(buffer) piece = {0};
        log_piece_put(&piece, &(struct log_piece){log_name, at, {block, (size_t)got}});
        if (frame_write(STDOUT_FILENO, 0, 0, piece.data, piece.size) < 0)
            return -1;
        *cursor = at + (size_t)got;
    }
    return 0;
}

static uint64_t *add_cursor(struct log_reading *reading, const char *log_name, uint64_t offset)
{
    uint64_t *cursor = xcalloc(1, sizeof(*cursor));
    *cursor = offset;
    name_table_put(&reading->cursors, log_name, cursor);
    return cursor;
}

static int send_log(struct log_reading *reading, const char *log_name, char *const *names,
                    size_t count)
{
    bool is_wanted = false;
    for (size_t i = 0; i < reading->request.patterns.count; i++)
        is_wanted |= fnmatch(reading->request.patterns.items[i], log_name, 0) == 0;
    if (!is_wanted)
        return 0;
    uint64_t *cursor = name_table_get(&reading->cursors, log_name);
    if (!cursor)
        cursor = add_cursor(reading, log_name, find_last_lines(reading, names, count));
    for (size_t i = 0; i < count; i++) {
        AUTO(part) part = part_open(reading, names[i]);
        if (send_part(log_name, &part, cursor) < 0)
            return -1;
    }
    return 0;
}

static char *log_name_of(const char *part_name)
{
    uint64_t start;
    return xstrndup(part_name, host_log_parse_name(part_name, &start));
}

static int send_logs(struct log_reading *reading)
{
    AUTO(string_list) names = names_in("%s", reading->folder);
    string_list_sort_naturally(&names);
    for (size_t first = 0, end = 0; first < names.count; first = end) {
        AUTO_FREE char *log_name = log_name_of(names.items[first]);
        for (end = first + 1; end < names.count; end++) {
            AUTO_FREE char *next = log_name_of(names.items[end]);
            if (strcmp(next, log_name) != 0)
                break;
        }
        if (send_log(reading, log_name, names.items + first, end - first) < 0)
            return -1;
    }
    return 0;
}

int task_read_logs(struct task_call *call, struct error *error)
{
    static struct log_reading reading;
    reading.request = log_request_get(&call->arguments);
    reading.folder = place_folder(call->site, reading.request.id);
    while (wire_more(&call->arguments)) {
        struct log_piece known = log_piece_get(&call->arguments);
        add_cursor(&reading, known.name, known.offset);
    }
    for (;;) {
        bool may_grow = reading.request.follows && place_has_keeper(call->site, reading.request.id);
        if (send_logs(&reading) < 0)
            return error_errno(error, "cannot send the logs");
        if (!may_grow)
            return 0;
        reading.request.last_lines = ALL_LINES;
        usleep(FOLLOW_MICROSECONDS);
    }
}
