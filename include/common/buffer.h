/* Growable bytes. A zeroed buffer is empty; once written to, `data` is followed by a NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/memory.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_append_char(struct buffer *buffer, char character);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* For untrusted input: appends what fits under `limit`, and returns false if any was dropped. */
bool buffer_append_capped(struct buffer *buffer, const void *data, size_t size, size_t limit);

/*
 * For output, whose end tells why it ended: past `limit` it keeps the first half of that and at
 * least the last quarter. `mark` overwrites the end of the first half. Returns how many bytes it
 * dropped. The result does not depend on the pieces in which the data came.
 */
size_t buffer_append_keeping_ends(struct buffer *buffer, const void *data, size_t size,
                                  size_t limit, const char *mark);

#define CUT_MARK "\n[...]\n"

/* Drops the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_truncate(struct buffer *buffer, size_t size);

NEVER_NULL const char *buffer_text(const struct buffer *buffer);
bool buffer_equal(const struct buffer *left, const struct buffer *right);

/* Hands the text to the caller and leaves the buffer empty. */
NEVER_NULL char *buffer_take(struct buffer *buffer);
void buffer_release(struct buffer *buffer);
