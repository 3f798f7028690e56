/* The fields of SSH's binary encoding (RFC 4251), and the Base64 that makes text of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

/* A view of bytes. Reading past its end sets `failed` and yields zeros and empty views. */
struct field {
    const unsigned char *data;
    size_t size;
    bool failed;
};

struct field field_view(const void *data, size_t size);
struct field field_get_bytes(struct field *field, size_t size);
struct field field_get_string(struct field *field);
uint8_t field_get_byte(struct field *field);
uint32_t field_get_number(struct field *field);
bool field_equals(struct field field, const char *text);

void field_put_number(struct buffer *out, uint32_t number);
void field_put_string(struct buffer *out, const void *data, size_t size);
void field_put_text(struct buffer *out, const char *text);

void base64_encode(struct buffer *out, const void *data, size_t size);

/* Skips white space. Returns false at any other character outside the alphabet. */
bool base64_decode(struct buffer *out, const char *text, size_t size);
