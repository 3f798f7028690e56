/* Ed25519, ECDSA and RSA keys as OpenSSL holds them, so that a key file is parsed only once. */
#pragma once

#include <openssl/evp.h>

#include "field.h"
#include "public_key.h"

enum {
    ED25519_KEY_SIZE = 32
};

/* Reads a key's type and fields, from OpenSSH's format. NULL for other types. */
EVP_PKEY *signer_read(struct field *fields);

/* Returns false for a type that SSH lacks. */
bool signer_public_key(EVP_PKEY *signer, struct public_key *key);

/* The algorithm that a publickey login request names; libssh2 tells its choice in no other way. */
struct field login_request_algorithm(struct field request);

/* Appends the bare signature of such a request, or nothing. */
void signer_sign(EVP_PKEY *signer, struct field request, struct buffer *signature);
