#include "field.h"

#include <arpa/inet.h>
#include <string.h>

struct field field_view(const void *data, size_t size)
{
    return (struct field){.data = data ? data : "", .size = size};
}

struct field field_get_bytes(struct field *field, size_t size)
{
    if (field->failed || size > field->size) {
        field->failed = true;
        return (struct field){.data = field->data, .failed = true};
    }
    struct field part = {.data = field->data, .size = size};
    field->data += size;
    field->size -= size;
    return part;
}

struct field field_get_string(struct field *field)
{
    return field_get_bytes(field, field_get_number(field));
}

uint8_t field_get_byte(struct field *field)
{
    struct field part = field_get_bytes(field, 1);
    return part.size ? part.data[0] : 0;
}

uint32_t field_get_number(struct field *field)
{
    uint32_t number = 0;
    struct field part = field_get_bytes(field, sizeof(number));
    memcpy(&number, part.data, part.size);
    return ntohl(number);
}

bool field_equals(struct field field, const char *text)
{
    return field.size == strlen(text) && memcmp(field.data, text, field.size) == 0;
}

void field_put_number(struct buffer *out, uint32_t number)
{
    number = htonl(number);
    buffer_append(out, &number, sizeof(number));
}

void field_put_string(struct buffer *out, const void *data, size_t size)
{
    field_put_number(out, (uint32_t)size);
    buffer_append(out, data, size);
}

void field_put_text(struct buffer *out, const char *text)
{
    field_put_string(out, text, strlen(text));
}
