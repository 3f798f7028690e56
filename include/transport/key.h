/* Ed25519 key pairs in OpenSSH's format. */
#pragma once

#include "common/error.h"

/*
 * Makes `path` (mode 0600) and `path`.pub unless the key exists; of two racing callers both get the
 * same key. Returns the public key as "ssh-ed25519 BASE64".
 */
char *ssh_key_ensure(const char *path, struct error *error);
