#include "common/buffer.h"

#include <stdlib.h>
#include <string.h>

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    size_t needed = buffer->size + size + 1;
    if (!buffer->data || needed > buffer->capacity) {
        buffer->capacity = needed > buffer->capacity * 2 ? needed : buffer->capacity * 2;
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
    }
    if (size)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_char(struct buffer *buffer, char character)
{
    buffer_append(buffer, &character, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    buffer_append_text(buffer, text);
}

bool buffer_append_capped(struct buffer *buffer, const void *data, size_t size, size_t limit)
{
    size_t room = limit > buffer->size ? limit - buffer->size : 0;
    buffer_append(buffer, data, size < room ? size : room);
    return size <= room;
}

size_t buffer_append_keeping_ends(struct buffer *buffer, const void *data, size_t size,
                                  size_t limit, const char *mark)
{
    buffer_append(buffer, data, size);
    if (buffer->size <= limit)
        return 0;
    /* By quarters, which keeps the copying linear. */
    size_t quarter = limit / 4;
    size_t dropped = (buffer->size - limit + quarter - 1) / quarter * quarter;
    char *cut = buffer->data + limit / 2;
    buffer->size -= dropped;
    memmove(cut, cut + dropped, buffer->size - limit / 2 + 1);
    for (size_t i = strlen(mark); i-- > 0;)
        *--cut = mark[i];
    return dropped;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

bool buffer_equal(const struct buffer *left, const struct buffer *right)
{
    return left->size == right->size &&
           memcmp(buffer_text(left), buffer_text(right), left->size) == 0;
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer->data ? buffer->data : xstrdup("");
    *buffer = (struct buffer){0};
    return text;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
