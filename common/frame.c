#include "common/frame.h"

#include "common/files.h"
#include "common/wire.h"

void frame_put(struct buffer *out, uint8_t type, uint32_t id, const void *payload, size_t size)
{
    wire_put_u32(out, (uint32_t)size);
    wire_put_u8(out, type);
    wire_put_u32(out, id);
    buffer_append(out, payload, size);
}

static struct frame parse_header(const char *header)
{
    struct wire_reader reader = {header, FRAME_HEADER_SIZE, false};
    struct frame frame = {.payload = header + FRAME_HEADER_SIZE};
    frame.size = wire_get_u32(&reader);
    frame.type = wire_get_u8(&reader);
    frame.id = wire_get_u32(&reader);
    return frame;
}

void frame_splitter_feed(struct frame_splitter *splitter, const void *data, size_t size)
{
    buffer_consume(&splitter->pending, splitter->offset);
    splitter->offset = 0;
    buffer_append(&splitter->pending, data, size);
}

int frame_splitter_next(struct frame_splitter *splitter, size_t limit, struct frame *frame)
{
    size_t available = splitter->pending.size - splitter->offset;
    if (available == 0)
        frame_splitter_release(splitter); /* a thousand idle hosts should hold no buffers */
    if (available < FRAME_HEADER_SIZE)
        return 0;
    *frame = parse_header(splitter->pending.data + splitter->offset);
    if (frame->size > limit)
        return -1;
    if (frame->size > available - FRAME_HEADER_SIZE)
        return 0;
    splitter->offset += FRAME_HEADER_SIZE + frame->size;
    return 1;
}

void frame_splitter_release(struct frame_splitter *splitter)
{
    buffer_release(&splitter->pending);
    splitter->offset = 0;
}

int frame_write(int fd, uint8_t type, uint32_t id, const void *payload, size_t size)
{
    AUTO(buffer) frame = {0};
    frame_put(&frame, type, id, payload, size);
    return write_all(fd, frame.data, frame.size);
}

int frame_read(int fd, size_t limit, uint8_t *type, struct buffer *payload)
{
    char chunk[16384];
    if (read_full(fd, chunk, FRAME_HEADER_SIZE) != FRAME_HEADER_SIZE)
        return -1;
    struct frame frame = parse_header(chunk);
    if (frame.size > limit)
        return -1;
    *type = frame.type;
    buffer_truncate(payload, 0);
    while (payload->size < frame.size) {
        size_t left = frame.size - payload->size;
        ssize_t got = read_full(fd, chunk, left < sizeof(chunk) ? left : sizeof(chunk));
        if (got <= 0)
            return -1;
        buffer_append(payload, chunk, (size_t)got);
    }
    return 0;
}
