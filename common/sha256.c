/* OpenSSL's low-level calls: its EVP layer would add megabytes to the static agent. */
#define OPENSSL_API_COMPAT 10101

#include "common/sha256.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"

struct sha256 {
    SHA256_CTX context;
};

static atomic_bool is_cancelled;

void sha256_cancel_files(void)
{
    is_cancelled = true;
}

struct sha256 *sha256_begin(void)
{
    struct sha256 *hash = xcalloc(1, sizeof(*hash));
    SHA256_Init(&hash->context);
    return hash;
}

void sha256_add(struct sha256 *hash, const void *data, size_t size)
{
    SHA256_Update(&hash->context, data, size);
}

int sha256_add_file(struct sha256 *hash, int fd, void (*progress)(void))
{
    char block[65536];
    ssize_t got;
    while ((got = read_full(fd, block, sizeof(block))) > 0) {
        if (is_cancelled) {
            errno = ECANCELED;
            return -1;
        }
        sha256_add(hash, block, (size_t)got);
        if (progress)
            progress();
    }
    return (int)got;
}

struct digest sha256_end(struct sha256 *hash)
{
    struct digest digest;
    SHA256_Final(digest.bytes, &hash->context);
    free(hash);
    return digest;
}

struct digest sha256_of(const void *data, size_t size)
{
    struct sha256 *hash = sha256_begin();
    sha256_add(hash, data, size);
    return sha256_end(hash);
}

int sha256_of_file(const char *path, void (*progress)(void), struct digest *digest,
                   struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot read %s", path);
    struct sha256 *hash = sha256_begin();
    int result = 0;
    if (sha256_add_file(hash, fd, progress) < 0)
        result = error_errno(error, "cannot read %s", path);
    *digest = sha256_end(hash);
    close(fd);
    return result;
}

struct digest_text digest_to_text(const struct digest *digest)
{
    static const char digits[] = "0123456789abcdef";
    struct digest_text text = {{0}};
    for (size_t i = 0; i < sizeof(digest->bytes); i++) {
        text.hex[2 * i] = digits[digest->bytes[i] >> 4];
        text.hex[2 * i + 1] = digits[digest->bytes[i] & 15];
    }
    return text;
}

int digest_compare(const struct digest *left, const struct digest *right)
{
    return memcmp(left->bytes, right->bytes, sizeof(left->bytes));
}
