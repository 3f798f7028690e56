/* Big-endian numbers and length-prefixed strings, for messages between controller and agent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/string_list.h"

/* Bytes that belong to someone else. */
struct span {
    const char *data;
    size_t size;
};

void wire_put_u8(struct buffer *out, uint8_t value);
void wire_put_u32(struct buffer *out, uint32_t value);
void wire_put_u64(struct buffer *out, uint64_t value);
void wire_put_text(struct buffer *out, const char *text); /* NULL is sent as "" */
void wire_put_span(struct buffer *out, struct span span);
void wire_put_list(struct buffer *out, const struct string_list *list);

/* Reading past the end sets `failed` and yields zeros, so one check at the end is enough. */
struct wire_reader {
    const char *next;
    size_t left;
    bool failed;
};

struct wire_reader wire_read(const struct buffer *message);
uint8_t wire_get_u8(struct wire_reader *reader);
uint32_t wire_get_u32(struct wire_reader *reader);
uint64_t wire_get_u64(struct wire_reader *reader);
void wire_get_bytes(struct wire_reader *reader, void *bytes, size_t size);

/* Texts and spans stay in the message, which must outlive them. */
NEVER_NULL const char *wire_get_text(struct wire_reader *reader);
struct span wire_get_span(struct wire_reader *reader);
void wire_get_list(struct wire_reader *reader, struct string_list *list);

/* True while there is more to read and nothing has failed. */
bool wire_more(const struct wire_reader *reader);
