/* A frame is a payload size (4 bytes), a type (1), an id (4) and the payload. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

enum {
    FRAME_HEADER_SIZE = 9
};

struct frame {
    uint8_t type;
    uint32_t id;
    const char *payload; /* valid until the splitter is next used */
    size_t size;
};

void frame_put(struct buffer *out, uint8_t type, uint32_t id, const void *payload, size_t size);

/* Cuts a byte stream into frames. A zeroed splitter is ready. */
struct frame_splitter {
    struct buffer pending;
    size_t offset;
};

void frame_splitter_feed(struct frame_splitter *splitter, const void *data, size_t size);

/* Returns 1 with a frame, 0 if more bytes are needed, and -1 for a payload above `limit`. */
int frame_splitter_next(struct frame_splitter *splitter, size_t limit, struct frame *frame);
void frame_splitter_release(struct frame_splitter *splitter);

/* One frame on a blocking descriptor. Both return -1 on failure; reading replaces `payload`. */
int frame_write(int fd, uint8_t type, uint32_t id, const void *payload, size_t size);
int frame_read(int fd, size_t limit, uint8_t *type, struct buffer *payload);
