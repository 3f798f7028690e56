#include "base64.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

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
