#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

struct digest {
    unsigned char bytes[32];
};

struct digest_text {
    char hex[65];
};

struct sha256;

NEVER_NULL struct sha256 *sha256_begin(void);
void sha256_add(struct sha256 *hash, const void *data, size_t size);

/* Adds the rest of the file. `progress`, unless NULL, is called for each block. -1 with errno. */
int sha256_add_file(struct sha256 *hash, int fd, void (*progress)(void));

/* Makes the hashing of files fail from here on, in every thread: the process is on its way out. */
void sha256_cancel_files(void);

/* Frees `hash`. */
struct digest sha256_end(struct sha256 *hash);

struct digest sha256_of(const void *data, size_t size);
int sha256_of_file(const char *path, void (*progress)(void), struct digest *digest,
                   struct error *error);

struct digest_text digest_to_text(const struct digest *digest);
int digest_compare(const struct digest *left, const struct digest *right);
