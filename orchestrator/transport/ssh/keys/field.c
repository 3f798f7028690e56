#include "field.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdint.h>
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

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct buffer *out, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    for (size_t start = 0; start < size; start += 3) {
        uint32_t group = 0;
        for (size_t i = start; i < start + 3; i++)
            group = group << 8 | (i < size ? bytes[i] : 0U);
        char digits[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i < 4 && i <= size - start; i++)
            digits[i] = alphabet[group >> (18 - 6 * i) & 63];
        buffer_append(out, digits, sizeof(digits));
    }
}

bool base64_decode(struct buffer *out, const char *text, size_t size)
{
    uint32_t bits = 0;
    unsigned bit_count = 0;
    bool padded = false;
    for (size_t i = 0; i < size; i++) {
        padded |= text[i] == '=';
        if (text[i] == '=' || isspace((unsigned char)text[i]))
            continue;
        const char *digit = memchr(alphabet, text[i], sizeof(alphabet) - 1);
        if (!digit || padded)
            return false;
        bits = bits << 6 | (uint32_t)(digit - alphabet);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            buffer_append_char(out, (char)(bits >> bit_count));
        }
    }
    return true;
}
