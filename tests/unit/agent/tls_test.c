/* The agent's TLS server, with OpenSSL as an independent client. */
#include "unit.h"

#include <openssl/ssl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"
#include "remote/agent/tree/tls.h"

enum {
    MESSAGE_SIZE = 40001, /* several records, and no whole number of blocks */
    REFUSED_PEER = 3,
    REFUSED_DATA = 4,
};

static const struct tls_key server_key = {{1, 2, 3}};
static struct tls_key client_key;

struct link {
    pid_t server;
    int socket;
    SSL *client;
};

static _Noreturn void echo_once(int socket)
{
    static char message[MESSAGE_SIZE];
    struct tls *tls = tls_open(socket, true, &server_key);
    if (!tls || tls_greet_full(tls) < 0)
        _exit(REFUSED_PEER);
    if (tls_read_full(tls, message, sizeof(message)) < 0)
        _exit(REFUSED_DATA);
    _exit(tls_write(tls, message, sizeof(message)) < 0);
}

static unsigned give_key(UNUSED SSL *client, UNUSED const char *hint, char *identity,
                         unsigned identity_room, unsigned char *key, UNUSED unsigned key_room)
{
    snprintf(identity, identity_room, "nccl-orchestrate");
    memcpy(key, client_key.bytes, sizeof(client_key.bytes));
    return sizeof(client_key.bytes);
}

static struct link link_start(struct tls_key key)
{
    int pair[2];
    signal(SIGPIPE, SIG_IGN);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    struct link link = {fork(), pair[0], NULL};
    close(pair[link.server != 0]);
    if (link.server == 0)
        echo_once(pair[1]);
    client_key = key;
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "PSK");
    SSL_CTX_set_psk_client_callback(context, give_key);
    link.client = SSL_new(context);
    SSL_CTX_free(context);
    SSL_set_fd(link.client, link.socket);
    return link;
}

static int link_finish(struct link *link)
{
    int status = 0;
    SSL_free(link->client);
    close(link->socket);
    waitpid(link->server, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void both_directions_are_standard_tls(UNUSED void **state)
{
    static unsigned char sent[MESSAGE_SIZE];
    static unsigned char echoed[MESSAGE_SIZE];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof(sent); i++)
        sent[i] = (unsigned char)random_below(&seed, 256);
    struct link link = link_start(server_key);
    assert_int_equal(SSL_connect(link.client), 1);
    assert_string_equal(SSL_get_cipher_name(link.client), "PSK-AES128-GCM-SHA256");
    assert_int_equal(SSL_write(link.client, sent, MESSAGE_SIZE), MESSAGE_SIZE);
    for (int got = 0, done = 0; done < MESSAGE_SIZE; done += got) {
        got = SSL_read(link.client, echoed + done, MESSAGE_SIZE - done);
        assert_true(got > 0);
    }
    assert_memory_equal(sent, echoed, sizeof(sent));
    assert_int_equal(link_finish(&link), 0);
}

static void another_key_is_refused(UNUSED void **state)
{
    struct link link = link_start((struct tls_key){{1, 2, 4}});
    assert_int_not_equal(SSL_connect(link.client), 1);
    assert_int_equal(link_finish(&link), REFUSED_PEER);
}

static void an_altered_record_is_refused(UNUSED void **state)
{
    static char message[MESSAGE_SIZE];
    struct link link = link_start(server_key);
    assert_int_equal(SSL_connect(link.client), 1);
    BIO *held_back = BIO_new(BIO_s_mem());
    SSL_set0_wbio(link.client, held_back);
    assert_int_equal(SSL_write(link.client, message, MESSAGE_SIZE), MESSAGE_SIZE);
    char *records = NULL;
    long size = BIO_get_mem_data(held_back, &records);
    records[size - 100] ^= 1;
    assert_int_equal(write_all(link.socket, records, (size_t)size), 0);
    assert_int_equal(link_finish(&link), REFUSED_DATA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_directions_are_standard_tls),
        cmocka_unit_test(another_key_is_refused),
        cmocka_unit_test(an_altered_record_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
