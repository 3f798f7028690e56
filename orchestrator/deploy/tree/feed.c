#include "feed.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/sync.h"

enum {
    PIECE_SIZE = 4 * PROTOCOL_CHUNK - FRAME_HEADER_SIZE,
    MIN_IN_FLIGHT = 2 * PIECE_SIZE,
};

/* A change of route waits behind what is in flight, and wastes it. */
static const double in_flight_seconds = 0.2;

struct feed {
    struct feeding *feeding;
    struct task *task; /* NULL once stopped */
    uint32_t route;
    double began;
    uint64_t bytes_sent;

    /* While `is_reading`, these belong to the reading thread. */
    bool is_reading;
    struct buffer wants;
    struct wire_reader wants_left;
    const struct manifest_entry *file;
    uint64_t offset;
    const struct manifest_entry *changed;
    size_t piece_size;
    char piece[PIECE_SIZE];
};

static bool has_more(const struct feed *feed)
{
    return !feed->changed && (feed->file || wire_more(&feed->wants_left));
}

static bool read_part(const struct source *source, const struct manifest_entry *file,
                      uint64_t offset, char *bytes, size_t size)
{
    AUTO_FREE char *path = xformat("%s/%s", source->folder, file->path);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool is_as_hashed = fd >= 0 && pread(fd, bytes, size, (off_t)offset) == (ssize_t)size &&
                        fstat(fd, &status) == 0 && (uint64_t)status.st_size == file->size &&
                        file_stamp_of(&status).modified_ns == file->stamp.modified_ns;
    if (fd >= 0)
        close(fd);
    return is_as_hashed;
}

static void read_piece(void *context)
{
    struct feed *feed = context;
    const struct source *source = feed->feeding->source;
    feed->piece_size = 0;
    while (feed->piece_size < PIECE_SIZE && has_more(feed)) {
        if (!feed->file) {
            struct sync_want want = sync_want_get(&feed->wants_left);
            feed->file = &source->manifest.entries[want.entry];
            feed->offset = want.offset;
        }
        uint64_t left = feed->file->size - feed->offset;
        size_t size = left < PIECE_SIZE - feed->piece_size ? left : PIECE_SIZE - feed->piece_size;
        if (!read_part(source, feed->file, feed->offset, feed->piece + feed->piece_size, size))
            feed->changed = feed->file;
        feed->piece_size += size;
        feed->offset += size;
        if (feed->offset == feed->file->size)
            feed->file = NULL;
    }
}

static void send_piece(void *context)
{
    struct feed *feed = context;
    feed->is_reading = false;
    feed->feeding->reads--;
    if (!feed->task) {
        feed_stop(feed);
    } else if (feed->changed) {
        feed->feeding->changed = feed->changed;
    } else {
        AUTO(buffer) frame = {0};
        frame_put(&frame, SYNC_DATA, feed->route, feed->piece, feed->piece_size);
        task_write(feed->task, frame.data, frame.size);
        feed->bytes_sent += feed->piece_size;
        feed->feeding->bytes_sent += feed->piece_size;
        feed_advance(feed);
    }
}

void feed_advance(struct feed *feed)
{
    if (feed->is_reading || !has_more(feed) || !task_has_room(feed->task))
        return;
    double in_flight = (double)task_input_in_flight(feed->task);
    double rate = ((double)feed->bytes_sent - in_flight) / (clock_seconds() - feed->began);
    if (in_flight >= MIN_IN_FLIGHT && in_flight > rate * in_flight_seconds)
        return;
    feed->is_reading = true;
    feed->feeding->reads++;
    fleet_offload(feed->feeding->fleet, read_piece, send_piece, feed);
}

static bool are_in_tree(const struct frame *frame, const struct manifest *manifest)
{
    struct wire_reader wants = {frame->payload, frame->size, false};
    while (wire_more(&wants)) {
        struct sync_want want = sync_want_get(&wants);
        if (want.entry >= manifest->count || manifest->entries[want.entry].type != ENTRY_FILE ||
            want.offset > manifest->entries[want.entry].size)
            return false;
    }
    return !wants.failed;
}

struct feed *feed_start(struct feeding *feeding, struct task *task, const struct frame *wants)
{
    if (!are_in_tree(wants, &feeding->source->manifest))
        return NULL;
    struct feed *feed = xcalloc(1, sizeof(*feed));
    feed->feeding = feeding;
    feed->task = task;
    feed->route = wants->id;
    feed->began = clock_seconds();
    buffer_append(&feed->wants, wants->payload, wants->size);
    feed->wants_left = wire_read(&feed->wants);
    feed_advance(feed);
    return feed;
}

void feed_stop(struct feed *feed)
{
    if (!feed)
        return;
    feed->task = NULL;
    if (feed->is_reading)
        return;
    buffer_release(&feed->wants);
    free(feed);
}
