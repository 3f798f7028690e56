/* SSH's binary encoding (RFC 4251), and the text forms of a public key. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

/* A view of bytes. Reading past its end sets `failed` and yields zeros and empty views. */
struct wire {
    const unsigned char *data;
    size_t size;
    bool failed;
};

struct wire wire_view(const void *data, size_t size);
struct wire wire_get_bytes(struct wire *wire, size_t size);
struct wire wire_get_string(struct wire *wire);
uint8_t wire_get_byte(struct wire *wire);
uint32_t wire_get_number(struct wire *wire);
bool wire_equals(struct wire wire, const char *text);

void wire_put_number(struct buffer *out, uint32_t number);
void wire_put_string(struct buffer *out, const void *data, size_t size);
void wire_put_text(struct buffer *out, const char *text);

void base64_encode(struct buffer *out, const void *data, size_t size);

/* Skips white space. Returns false at any other character outside the alphabet. */
bool base64_decode(struct buffer *out, const char *text, size_t size);

/* A zeroed key is absent. */
struct public_key {
    char *type;
    struct buffer blob;
};

/* These return false, and leave `key` absent, if the input is no key. */
bool public_key_from_blob(struct public_key *key, const void *blob, size_t size);
bool public_key_from_text(struct public_key *key, const char *text);

bool public_key_equals(const struct public_key *left, const struct public_key *right);
bool public_key_is_certificate(const struct public_key *key);

/* "TYPE BASE64". */
NEVER_NULL char *public_key_text(const struct public_key *key);

/* "SHA256:...", as ssh prints it. */
NEVER_NULL char *public_key_fingerprint(const struct public_key *key);

void public_key_release(struct public_key *key);
