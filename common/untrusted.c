#include "common/untrusted.h"

#include <stdint.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"

size_t utf8_decode(const char *text, size_t size, uint32_t *code)
{
    const unsigned char *bytes = (const unsigned char *)text;
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;
    if (*code < 0xc0 || *code >= 0xf8 || length > size)
        return 0;
    *code &= 0xffU >> (length + 1);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return (code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7f && code < 0xa0) ||
           reorders_text;
}

/* Colour codes go whole, so that no "[31m" is left to read. */
static size_t control_length(const unsigned char *bytes, size_t size, size_t length)
{
    if (size < 2 || bytes[0] != 0x1b || bytes[1] != '[')
        return length;
    length = 2;
    while (length < size && bytes[length] >= 0x20 && bytes[length] < 0x40)
        length++;
    return length < size && bytes[length] >= 0x40 && bytes[length] < 0x7f ? length + 1 : length;
}

static void convert(struct buffer *out, const char *data, size_t size, bool keep_controls)
{
    const unsigned char *bytes = (const unsigned char *)data;
    size_t good_from = 0;
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = utf8_decode(data + at, size - at, &code);
        if (length && (keep_controls || !is_control(code))) {
            at += length;
            continue;
        }
        buffer_append(out, data + good_from, at - good_from);
        buffer_append_text(out, length ? "" : REPLACEMENT);
        at += length ? control_length(bytes + at, size - at, length) : 1;
        good_from = at;
    }
    buffer_append(out, data + good_from, size - good_from);
}

void untrusted_to_utf8(struct buffer *out, const char *data, size_t size)
{
    convert(out, data, size, true);
}

void untrusted_to_printable(struct buffer *out, const char *data, size_t size)
{
    convert(out, data, size, false);
}

char *untrusted_to_line(const char *text, size_t limit)
{
    AUTO(buffer) printable = {0};
    struct buffer line = {0};
    size_t size = strnlen(text, limit);
    untrusted_to_printable(&printable, text, size);
    const char *next = buffer_text(&printable);
    for (next += strspn(next, " \t\n"); *next; next += strspn(next, " \t\n")) {
        size_t word = strcspn(next, " \t\n");
        buffer_append_text(&line, line.size ? " " : "");
        buffer_append(&line, next, word);
        next += word;
    }
    buffer_append_text(&line, text[size] ? "..." : "");
    return buffer_take(&line);
}
