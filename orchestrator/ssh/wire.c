#include "wire.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

struct wire wire_view(const void *data, size_t size)
{
    return (struct wire){.data = data ? data : "", .size = size};
}

struct wire wire_get_bytes(struct wire *wire, size_t size)
{
    if (wire->failed || size > wire->size) {
        wire->failed = true;
        return (struct wire){.data = wire->data, .failed = true};
    }
    struct wire part = {.data = wire->data, .size = size};
    wire->data += size;
    wire->size -= size;
    return part;
}

struct wire wire_get_string(struct wire *wire)
{
    return wire_get_bytes(wire, wire_get_number(wire));
}

uint8_t wire_get_byte(struct wire *wire)
{
    struct wire part = wire_get_bytes(wire, 1);
    return part.size ? part.data[0] : 0;
}

uint32_t wire_get_number(struct wire *wire)
{
    uint32_t number = 0;
    struct wire part = wire_get_bytes(wire, sizeof(number));
    memcpy(&number, part.data, part.size);
    return ntohl(number);
}

bool wire_equals(struct wire wire, const char *text)
{
    return wire.size == strlen(text) && memcmp(wire.data, text, wire.size) == 0;
}

void wire_put_number(struct buffer *out, uint32_t number)
{
    number = htonl(number);
    buffer_append(out, &number, sizeof(number));
}

void wire_put_string(struct buffer *out, const void *data, size_t size)
{
    wire_put_number(out, (uint32_t)size);
    buffer_append(out, data, size);
}

void wire_put_text(struct buffer *out, const char *text)
{
    wire_put_string(out, text, strlen(text));
}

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

bool public_key_from_blob(struct public_key *key, const void *blob, size_t size)
{
    *key = (struct public_key){0};
    struct wire wire = wire_view(blob, size);
    struct wire type = wire_get_string(&wire);
    wire_get_string(&wire);
    if (wire.failed || type.size == 0)
        return false;
    for (size_t i = 0; i < type.size; i++)
        if (!isgraph(type.data[i]))
            return false;
    key->type = xstrndup((const char *)type.data, type.size);
    buffer_append(&key->blob, blob, size);
    return true;
}

bool public_key_from_text(struct public_key *key, const char *text)
{
    *key = (struct public_key){0};
    const char *type = text + strspn(text, " \t");
    size_t type_size = strcspn(type, " \t");
    const char *digits = type + type_size + strspn(type + type_size, " \t");
    struct buffer blob = {0};
    bool is_key = base64_decode(&blob, digits, strcspn(digits, " \t\r\n")) &&
                  public_key_from_blob(key, blob.data, blob.size) &&
                  wire_equals(wire_view(type, type_size), key->type);
    buffer_release(&blob);
    if (!is_key)
        public_key_release(key);
    return is_key;
}

bool public_key_equals(const struct public_key *left, const struct public_key *right)
{
    return left->type && right->type && left->blob.size == right->blob.size &&
           memcmp(left->blob.data, right->blob.data, left->blob.size) == 0;
}

bool public_key_is_certificate(const struct public_key *key)
{
    return key->type && text_ends_with(key->type, "-cert-v01@openssh.com");
}

char *public_key_text(const struct public_key *key)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s ", key->type);
    base64_encode(&text, key->blob.data, key->blob.size);
    return buffer_take(&text);
}

char *public_key_fingerprint(const struct public_key *key)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)key->blob.data, key->blob.size, digest);
    struct buffer text = {0};
    buffer_append_text(&text, "SHA256:");
    base64_encode(&text, digest, sizeof(digest));
    buffer_truncate(&text, strcspn(text.data, "="));
    return buffer_take(&text);
}

void public_key_release(struct public_key *key)
{
    free(key->type);
    buffer_release(&key->blob);
    key->type = NULL;
}
