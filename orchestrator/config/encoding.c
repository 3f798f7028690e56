#include "encoding.h"

#include <iconv.h>
#include <stdint.h>
#include <string.h>

#include "common/buffer.h"
#include "common/untrusted.h"
#include "message.h"

enum {
    UTF8_LONGEST = 4
};

bool encoding_is_utf8(const char *text)
{
    uint32_t code;
    for (size_t size; *text; text += size) {
        size = utf8_decode(text, strnlen(text, UTF8_LONGEST), &code);
        if (!size)
            return false;
    }
    return true;
}

/* Without a byte order mark, UTF-16 shows in the zero bytes of its ASCII characters. */
bool encoding_is_utf16(const unsigned char *bytes, size_t size, bool *big_endian)
{
    if (size < 2 || size % 2)
        return false;
    *big_endian = bytes[0] == 0xfe && bytes[1] == 0xff;
    if (*big_endian || (bytes[0] == 0xff && bytes[1] == 0xfe))
        return true;
    size_t zeros[2] = {0, 0};
    for (size_t i = 0; i < size; i++)
        zeros[i % 2] += bytes[i] == 0;
    *big_endian = zeros[0] > zeros[1];
    return zeros[0] + zeros[1] > size / 16;
}

/* Appends what it can convert. Returns the reason if that is not all, and else NULL. */
static const char *append_utf16(struct buffer *text, const char *data, size_t size, bool big_endian)
{
    iconv_t converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)converter == -1)
        return "this system's iconv cannot read UTF-16";
    size_t room = 2 * size;
    AUTO_FREE char *converted = xcalloc(room, 1);
    char *input = (char *)data;
    char *output = converted;
    iconv(converter, &input, &size, &output, &room);
    iconv_close(converter);
    buffer_append(text, converted, (size_t)(output - converted));
    return size ? "this line is not valid UTF-16" : NULL;
}

/* Web pages and word processors put these where a space is meant. */
static bool is_space(uint32_t code)
{
    return code == '\f' || code == 0xa0 || (code >= 0x2000 && code <= 0x200a) || code == 0x202f ||
           code == 0x3000;
}

/* Byte order marks, also of files joined with cat; zero-width spaces; direction marks. */
static bool is_invisible(uint32_t code)
{
    return code == 0xfeff || code == 0x200b || code == 0x200e || code == 0x200f || code == 0x2060;
}

static char *normalise(const char *raw)
{
    struct buffer text = {0};
    for (size_t size; *raw && (*raw != DOS_END_OF_FILE || raw[1]); raw += size) {
        uint32_t code;
        size = utf8_decode(raw, strnlen(raw, UTF8_LONGEST), &code);
        if (!size) {
            buffer_append_char(&text, *raw);
            size = 1;
        } else if (code == '\r') {
            buffer_append_char(&text, '\n');
            size += raw[1] == '\n';
        } else if (is_space(code)) {
            buffer_append_char(&text, ' ');
        } else if (!is_invisible(code)) {
            buffer_append(&text, raw, size);
        }
    }
    return buffer_take(&text);
}

char *encoding_decode(const char *data, size_t size, struct error *error)
{
    AUTO(buffer) raw = {0};
    const char *fault = NULL;
    bool big_endian = false;
    if (encoding_is_utf16((const unsigned char *)data, size, &big_endian))
        fault = append_utf16(&raw, data, size, big_endian);
    else
        buffer_append(&raw, data, size);
    if (strlen(buffer_text(&raw)) != raw.size)
        fault = "this is binary data, not text";
    if (!fault)
        return normalise(buffer_text(&raw));
    int line = 1;
    for (const char *next = buffer_text(&raw); *next; next++)
        line += *next == '\n';
    (void)error_at(error, line, "%s; save it as plain UTF-8", fault);
    return NULL;
}
