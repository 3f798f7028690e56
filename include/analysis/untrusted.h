/* Making a host's bytes safe to show. */
#pragma once

#include "common/buffer.h"

/* Appends valid UTF-8: each bad byte becomes U+FFFD. */
void untrusted_to_utf8(struct buffer *out, const char *data, size_t size);

/* The same, without escape sequences or control characters other than tab and newline. */
void untrusted_to_printable(struct buffer *out, const char *data, size_t size);

/* One printable line of at most about `limit` bytes, with runs of white space made one space. */
NEVER_NULL char *untrusted_to_line(const char *text, size_t limit);
