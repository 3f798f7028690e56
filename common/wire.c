#include "common/wire.h"

#include <endian.h>
#include <string.h>

void wire_put_u8(struct buffer *out, uint8_t value)
{
    buffer_append(out, &value, sizeof(value));
}

void wire_put_u32(struct buffer *out, uint32_t value)
{
    value = htobe32(value);
    buffer_append(out, &value, sizeof(value));
}

void wire_put_u64(struct buffer *out, uint64_t value)
{
    value = htobe64(value);
    buffer_append(out, &value, sizeof(value));
}

void wire_put_span(struct buffer *out, struct span span)
{
    wire_put_u32(out, (uint32_t)span.size);
    buffer_append(out, span.data, span.size);
}

void wire_put_text(struct buffer *out, const char *text)
{
    /* The NUL is sent too, so that the reader can use the text where it lies. */
    wire_put_span(out, text ? (struct span){text, strlen(text) + 1} : (struct span){"", 1});
}

void wire_put_list(struct buffer *out, const struct string_list *list)
{
    wire_put_u32(out, (uint32_t)list->count);
    for (size_t i = 0; i < list->count; i++)
        wire_put_text(out, list->items[i]);
}

struct wire_reader wire_read(const struct buffer *message)
{
    return (struct wire_reader){buffer_text(message), message->size, false};
}

static const char *take(struct wire_reader *reader, size_t size)
{
    if (reader->failed || size > reader->left) {
        reader->failed = true;
        return NULL;
    }
    reader->next += size;
    reader->left -= size;
    return reader->next - size;
}

void wire_get_bytes(struct wire_reader *reader, void *bytes, size_t size)
{
    const char *source = take(reader, size);
    if (source)
        memcpy(bytes, source, size);
    else
        memset(bytes, 0, size);
}

uint8_t wire_get_u8(struct wire_reader *reader)
{
    uint8_t value;
    wire_get_bytes(reader, &value, sizeof(value));
    return value;
}

uint32_t wire_get_u32(struct wire_reader *reader)
{
    uint32_t value;
    wire_get_bytes(reader, &value, sizeof(value));
    return be32toh(value);
}

uint64_t wire_get_u64(struct wire_reader *reader)
{
    uint64_t value;
    wire_get_bytes(reader, &value, sizeof(value));
    return be64toh(value);
}

struct span wire_get_span(struct wire_reader *reader)
{
    size_t size = wire_get_u32(reader);
    const char *data = take(reader, size);
    return data ? (struct span){data, size} : (struct span){"", 0};
}

const char *wire_get_text(struct wire_reader *reader)
{
    struct span text = wire_get_span(reader);
    if (text.size && strnlen(text.data, text.size) == text.size - 1)
        return text.data;
    reader->failed = true;
    return "";
}

void wire_get_list(struct wire_reader *reader, struct string_list *list)
{
    for (uint32_t count = wire_get_u32(reader); count && !reader->failed; count--)
        string_list_add(list, wire_get_text(reader));
}

bool wire_more(const struct wire_reader *reader)
{
    return reader->left && !reader->failed;
}
