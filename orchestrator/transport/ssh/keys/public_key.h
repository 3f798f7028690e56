/* An SSH public key, and its text forms. */
#pragma once

#include "common/buffer.h"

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
