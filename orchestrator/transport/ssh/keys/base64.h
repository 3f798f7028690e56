#pragma once

#include "common/buffer.h"

void base64_encode(struct buffer *out, const void *data, size_t size);

/* Skips white space. Returns false at any other character outside the alphabet. */
bool base64_decode(struct buffer *out, const char *text, size_t size);
