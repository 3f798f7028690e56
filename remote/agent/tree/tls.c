/* Mbed TLS, since OpenSSL's would make the static agent five times its size. */
#include "tls.h"

#include <fcntl.h>
#include <mbedtls/net_sockets.h>
#include <mbedtls/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#if defined(MBEDTLS_USE_PSA_CRYPTO) || defined(MBEDTLS_SSL_PROTO_TLS1_3)
#include <psa/crypto.h>
#endif

#include "common/files.h"

struct tls {
    mbedtls_ssl_context context;
    mbedtls_ssl_config config;
    int socket;
    int random;
    /* Mbed TLS moves one record a call, and its header apart. The socket is spared that. */
    unsigned char in[TLS_BATCH_SIZE];
    size_t in_start;
    size_t in_end;
    unsigned char out[TLS_BATCH_SIZE + TLS_RECORD_SIZE];
    size_t out_size;
};

static int get_random(void *context, unsigned char *bytes, size_t size)
{
    const struct tls *tls = context;
    return read_full(tls->random, bytes, size) == (ssize_t)size ? 0
                                                                : MBEDTLS_ERR_SSL_INTERNAL_ERROR;
}

static int flush(struct tls *tls)
{
    for (size_t done = 0; done < tls->out_size;) {
        ssize_t sent = send(tls->socket, tls->out + done, tls->out_size - done, MSG_NOSIGNAL);
        if (sent < 0)
            return -1;
        done += (size_t)sent;
    }
    tls->out_size = 0;
    return 0;
}

static int send_bytes(void *context, const unsigned char *bytes, size_t size)
{
    struct tls *tls = context;
    if (size > sizeof(tls->out) - tls->out_size && flush(tls) < 0)
        return MBEDTLS_ERR_NET_SEND_FAILED;
    memcpy(tls->out + tls->out_size, bytes, size);
    tls->out_size += size;
    return (int)size;
}

static int receive_bytes(void *context, unsigned char *bytes, size_t size)
{
    struct tls *tls = context;
    if (tls->in_start == tls->in_end)
        return MBEDTLS_ERR_SSL_WANT_READ;
    size = size < tls->in_end - tls->in_start ? size : tls->in_end - tls->in_start;
    memcpy(bytes, tls->in + tls->in_start, size);
    tls->in_start += size;
    return (int)size;
}

static int configure(struct tls *tls, bool is_server, const struct tls_key *key)
{
    static const int suites[] = {MBEDTLS_TLS_PSK_WITH_AES_128_GCM_SHA256, 0};
    static const unsigned char identity[] = "nccl-orchestrate";
#if defined(MBEDTLS_USE_PSA_CRYPTO) || defined(MBEDTLS_SSL_PROTO_TLS1_3)
    if (psa_crypto_init() != PSA_SUCCESS)
        return -1;
#endif
    if (mbedtls_ssl_config_defaults(&tls->config,
                                    is_server ? MBEDTLS_SSL_IS_SERVER : MBEDTLS_SSL_IS_CLIENT,
                                    MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT) != 0)
        return -1;
#if defined(MBEDTLS_SSL_PROTO_TLS1_3)
    mbedtls_ssl_conf_max_tls_version(&tls->config, MBEDTLS_SSL_VERSION_TLS1_2);
#endif
    mbedtls_ssl_conf_rng(&tls->config, get_random, tls);
    mbedtls_ssl_conf_ciphersuites(&tls->config, suites);
    if (mbedtls_ssl_conf_psk(&tls->config, key->bytes, sizeof(key->bytes), identity,
                             sizeof(identity) - 1) != 0)
        return -1;
    return mbedtls_ssl_setup(&tls->context, &tls->config) == 0 ? 0 : -1;
}

struct tls *tls_open(int socket, bool is_server, const struct tls_key *key)
{
    struct tls *tls = xcalloc(1, sizeof(*tls));
    tls->socket = socket;
    /* The device, since getrandom is newer than some hosts' kernels. */
    tls->random = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    mbedtls_ssl_init(&tls->context);
    mbedtls_ssl_config_init(&tls->config);
    if (tls->random < 0 || configure(tls, is_server, key) < 0) {
        tls_close(tls);
        return NULL;
    }
    mbedtls_ssl_set_bio(&tls->context, tls, send_bytes, receive_bytes, NULL);
    return tls;
}

void tls_close(struct tls *tls)
{
    mbedtls_ssl_free(&tls->context);
    mbedtls_ssl_config_free(&tls->config);
    close(tls->random);
    close(tls->socket);
    free(tls);
}

int tls_receive(struct tls *tls)
{
    if (tls->in_start < tls->in_end)
        return 0;
    ssize_t got = recv(tls->socket, tls->in, sizeof(tls->in), 0);
    tls->in_start = 0;
    tls->in_end = got > 0 ? (size_t)got : 0;
    return got > 0 ? 0 : -1;
}

int tls_greet(struct tls *tls)
{
    int result = mbedtls_ssl_handshake(&tls->context);
    if (flush(tls) < 0 || (result != 0 && result != MBEDTLS_ERR_SSL_WANT_READ))
        return -1;
    return result == 0;
}

int tls_greet_full(struct tls *tls)
{
    int result;
    while ((result = tls_greet(tls)) == 0)
        if (tls_receive(tls) < 0)
            return -1;
    return result < 0 ? -1 : 0;
}

int tls_write(struct tls *tls, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        int sent =
            mbedtls_ssl_write(&tls->context, (const unsigned char *)data + done, size - done);
        if (sent <= 0)
            return -1;
        done += (size_t)sent;
    }
    return flush(tls);
}

ssize_t tls_read(struct tls *tls, void *data, size_t size)
{
    size_t done = 0;
    while (done < size) {
        int got = mbedtls_ssl_read(&tls->context, (unsigned char *)data + done, size - done);
        if (got == MBEDTLS_ERR_SSL_WANT_READ)
            break;
        if (got <= 0)
            return -1;
        done += (size_t)got;
    }
    return (ssize_t)done;
}

int tls_read_full(struct tls *tls, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = tls_read(tls, (char *)data + done, size - done);
        if (got < 0 || (got == 0 && tls_receive(tls) < 0))
            return -1;
        done += (size_t)got;
    }
    return 0;
}
