/* Private key files: OpenSSH's own format, and PEM. No I/O. */
#pragma once

#include "signer.h"

enum {
    PRIVATE_KEY_SIZE_LIMIT = 1 << 20
};

struct private_key {
    struct public_key public; /* absent for encrypted PEM, which hides it too */
    bool is_encrypted;
    EVP_PKEY *signer; /* NULL for an encrypted key, and for one in hardware */
};

/* Returns false, and leaves `key` zeroed, if `text` is no private key. */
bool private_key_parse(struct private_key *key, const char *text);

/* Appends the text of a new Ed25519 key, without a passphrase. */
bool private_key_generate(struct buffer *text);

void private_key_release(struct private_key *key);

/* Like buffer_release, but first overwrites the bytes. */
void secret_release(struct buffer *secret);

#define AUTO_SECRET __attribute__((cleanup(secret_release))) struct buffer
