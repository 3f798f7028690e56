/* Private key files: OpenSSH's own format, and PEM. No I/O. */
#pragma once

#include <openssl/evp.h>

#include "wire.h"

enum {
    PRIVATE_KEY_SIZE_LIMIT = 1 << 20
};

struct private_key {
    struct public_key public; /* absent for PEM, which does not hold it in SSH's form */
    bool is_encrypted;
    bool is_rsa;
    EVP_PKEY *ed25519; /* set where private_key_sign can use the key */
};

/* Returns false, and leaves `key` zeroed, if `text` is no private key. */
bool private_key_parse(struct private_key *key, const char *text);

/* Appends the bare Ed25519 signature. */
bool private_key_sign(const struct private_key *key, const void *data, size_t size,
                      struct buffer *signature);

/* Appends the text of a new Ed25519 key, without a passphrase. */
bool private_key_generate(struct buffer *text);

void private_key_release(struct private_key *key);

/* Like buffer_release, but first overwrites the bytes. */
void secret_release(struct buffer *secret);
