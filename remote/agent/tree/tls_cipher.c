/*
 * OpenSSL's AES-GCM in place of Mbed TLS's own, which is a tenth as fast. The linker sends Mbed
 * TLS's calls here (--wrap); a context that is not listed stays with Mbed TLS.
 */
#define OPENSSL_API_COMPAT 10101

#include <mbedtls/gcm.h>
#include <openssl/aes.h>
#include <openssl/modes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "common/memory.h"

#ifdef __aarch64__
#define AES_ROUTINE(name) __asm__("aes_v8_" name)
#define HAS_AES_INSTRUCTIONS (getauxval(AT_HWCAP) & HWCAP_AES)
#elif defined(__powerpc64__)
#define AES_ROUTINE(name) __asm__("aes_p8_" name)
#define HAS_AES_INSTRUCTIONS true
#else
#define AES_ROUTINE(name) __asm__("aesni_" name)
#define HAS_AES_INSTRUCTIONS __builtin_cpu_supports("aes")
#endif

/* No header has them. Through EVP, they would bring megabytes into the static agent. */
int expand_key(const unsigned char *key, int bits, AES_KEY *cipher) AES_ROUTINE("set_encrypt_key");
void encrypt_block(const unsigned char input[AES_BLOCK_SIZE], unsigned char output[AES_BLOCK_SIZE],
                   const void *cipher) AES_ROUTINE("encrypt");
void encrypt_counters(const unsigned char *input, unsigned char *output, size_t blocks,
                      const void *cipher, const unsigned char first[AES_BLOCK_SIZE])
    AES_ROUTINE("ctr32_encrypt_blocks");

#define WRAPPED(name)                                                                              \
    __typeof__(mbedtls_gcm_##name) fast_##name __asm__("__wrap_mbedtls_gcm_" #name),               \
        slow_##name __asm__("__real_mbedtls_gcm_" #name)

WRAPPED(setkey);
WRAPPED(crypt_and_tag);
WRAPPED(auth_decrypt);

/* From OpenSSL 3.2, its own allocator would bring megabytes of the library with it. */
void *mode_allocate(size_t size) __asm__("__wrap_CRYPTO_malloc");
void mode_free(void *mode) __asm__("__wrap_CRYPTO_clear_free");

void *mode_allocate(size_t size)
{
    return xcalloc(1, size);
}

void mode_free(void *mode)
{
    free(mode);
}

/* A process has one connection at a time, and that has a key for each direction. */
static struct {
    const mbedtls_gcm_context *owner;
    AES_KEY cipher;
    GCM128_CONTEXT *mode;
} keys[2];

static GCM128_CONTEXT *begin(const mbedtls_gcm_context *owner, const unsigned char *iv,
                             size_t iv_size, const unsigned char *header, size_t header_size)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i].owner != owner || !keys[i].mode)
            continue;
        CRYPTO_gcm128_setiv(keys[i].mode, iv, iv_size);
        CRYPTO_gcm128_aad(keys[i].mode, header, header_size);
        return keys[i].mode;
    }
    return NULL;
}

int fast_setkey(mbedtls_gcm_context *context, mbedtls_cipher_id_t cipher, const unsigned char *key,
                unsigned int bits)
{
    static size_t place;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].owner == context)
            keys[i].owner = NULL;
    if (cipher == MBEDTLS_CIPHER_ID_AES && HAS_AES_INSTRUCTIONS) {
        place = (place + 1) % COUNT_OF(keys);
        CRYPTO_gcm128_release(keys[place].mode);
        expand_key(key, (int)bits, &keys[place].cipher);
        keys[place].owner = context;
        keys[place].mode = CRYPTO_gcm128_new(&keys[place].cipher, encrypt_block);
    }
    return slow_setkey(context, cipher, key, bits);
}

int fast_crypt_and_tag(mbedtls_gcm_context *context, int direction, size_t size,
                       const unsigned char *iv, size_t iv_size, const unsigned char *header,
                       size_t header_size, const unsigned char *input, unsigned char *output,
                       size_t tag_size, unsigned char *tag)
{
    GCM128_CONTEXT *mode = begin(context, iv, iv_size, header, header_size);
    if (!mode || direction != MBEDTLS_GCM_ENCRYPT)
        return slow_crypt_and_tag(context, direction, size, iv, iv_size, header, header_size, input,
                                  output, tag_size, tag);
    if (CRYPTO_gcm128_encrypt_ctr32(mode, input, output, size, encrypt_counters) != 0)
        return MBEDTLS_ERR_GCM_BAD_INPUT;
    CRYPTO_gcm128_tag(mode, tag, tag_size);
    return 0;
}

int fast_auth_decrypt(mbedtls_gcm_context *context, size_t size, const unsigned char *iv,
                      size_t iv_size, const unsigned char *header, size_t header_size,
                      const unsigned char *tag, size_t tag_size, const unsigned char *input,
                      unsigned char *output)
{
    GCM128_CONTEXT *mode = begin(context, iv, iv_size, header, header_size);
    if (!mode)
        return slow_auth_decrypt(context, size, iv, iv_size, header, header_size, tag, tag_size,
                                 input, output);
    bool is_authentic =
        CRYPTO_gcm128_decrypt_ctr32(mode, input, output, size, encrypt_counters) == 0 &&
        CRYPTO_gcm128_finish(mode, tag, tag_size) == 0;
    return is_authentic ? 0 : MBEDTLS_ERR_GCM_AUTH_FAILED;
}
