#include "connection.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "../settings/patterns.h"
#include "common/text.h"

enum {
    GREETING_LIMIT = 80,
    LOGIN_BYTES = 8 << 10,       /* more than a host sends until its command runs */
    TURN_READ_LIMIT = 256 << 10, /* so that one host cannot starve the others */
    UNSENT_LIMIT = 1 << 20,      /* reached only by a host that sends requests and does not read */
};

/* The cheapest first. libssh2 encrypts a block at a time, so GCM gains nothing over CTR. */
static const char key_exchanges[] =
    "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384,"
    "ecdh-sha2-nistp521,diffie-hellman-group14-sha256,diffie-hellman-group16-sha512,"
    "diffie-hellman-group-exchange-sha256,diffie-hellman-group18-sha512";
static const char ciphers[] =
    "aes128-ctr,aes192-ctr,aes256-ctr,aes128-gcm@openssh.com,aes256-gcm@openssh.com,"
    "chacha20-poly1305@openssh.com";
static const char macs[] = "hmac-sha2-256,hmac-sha2-256-etm@openssh.com,hmac-sha2-512,"
                           "hmac-sha2-512-etm@openssh.com,hmac-sha1";

/* 1.11.0 stops announcing these once it is given a preference without them. */
static const char extensions[] = "ext-info-c,kex-strict-c-v00@openssh.com";

static const struct {
    const char *key_type;
    const char *algorithms;
} host_key_types[] = {
    {"ssh-ed25519", "ssh-ed25519"},
    {"ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"},
    {"ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"},
    {"ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"},
    {"ssh-rsa", "rsa-sha2-512,rsa-sha2-256,ssh-rsa"},
};

int library_start(struct error *error)
{
    return libssh2_init(0) == 0 ? 0 : error_set(error, "libssh2 cannot start");
}

void library_stop(void)
{
    libssh2_exit();
}

bool library_is_recent(void)
{
    return libssh2_version(0x010b00) != NULL;
}

static void note_broken(struct connection *connection, int error_number)
{
    connection->is_broken = true;
    connection->error_number = error_number;
}

static ssize_t receive(int fd, void *data, size_t size, UNUSED int flags, void **context)
{
    struct connection *connection = *context;
    if (connection->is_unwinding)
        return -ECONNRESET;
    if (connection->is_broken || connection->is_dry || connection->received >= TURN_READ_LIMIT)
        return -EAGAIN;
    ssize_t got = recv(fd, data, size, 0);
    if (got > 0) {
        connection->received += (size_t)got;
        connection->all_received += (size_t)got;
        /* sshd holds a short packet until its last is acknowledged, which Linux delays by 40 ms. */
        if (connection->all_received < LOGIN_BYTES)
            setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
        if (connection->greeting.size < GREETING_LIMIT)
            buffer_append_capped(&connection->greeting, data, (size_t)got, GREETING_LIMIT);
        return got;
    }
    connection->is_dry = true;
    if (got == 0 || (errno != EAGAIN && errno != EINTR))
        note_broken(connection, got == 0 ? 0 : errno);
    return -EAGAIN;
}

/* An error is left for the next read to find, after whatever the host sent before it. */
static size_t send_some(const struct connection *connection, const void *data, size_t size)
{
    ssize_t sent = send(watch_fd(connection->socket), data, size, MSG_NOSIGNAL);
    if (sent >= 0)
        return (size_t)sent;
    return errno == EAGAIN || errno == EINTR || errno == ENOBUFS ? 0 : size;
}

static ssize_t transmit(UNUSED int fd, const void *data, size_t size, UNUSED int flags,
                        void **context)
{
    struct connection *connection = *context;
    if (connection->is_broken)
        return (ssize_t)size;
    size_t sent = connection->unsent.size ? 0 : send_some(connection, data, size);
    if (sent < size && !buffer_append_capped(&connection->unsent, (const char *)data + sent,
                                             size - sent, UNSENT_LIMIT))
        note_broken(connection, ENOBUFS);
    return (ssize_t)size;
}

static void on_disconnect(UNUSED LIBSSH2_SESSION *session, UNUSED int reason,
                          UNUSED const char *message, UNUSED int message_size,
                          UNUSED const char *language, UNUSED int language_size, void **context)
{
    struct connection *connection = *context;
    connection->was_dismissed = true;
    note_broken(connection, 0);
}

static void *resize(void *memory, size_t size, void **context)
{
    struct connection *connection = *context;
    return pool_resize(&connection->memory, memory, size);
}

static void *allocate(size_t size, void **context)
{
    return resize(NULL, size, context);
}

static void deallocate(void *memory, UNUSED void **context)
{
    pool_free(memory);
}

void connection_open(struct connection *connection, struct uv_loop_s *loop, int fd,
                     loop_callback_f ready, void *context)
{
    *connection =
        (struct connection){.socket = watch_create(loop, fd, ready, context), .context = context};
    connection->session = libssh2_session_init_ex(allocate, deallocate, resize, connection);
    libssh2_session_set_blocking(connection->session, 0);
    libssh2_session_callback_set(connection->session, LIBSSH2_CALLBACK_RECV, (void *)receive);
    libssh2_session_callback_set(connection->session, LIBSSH2_CALLBACK_SEND, (void *)transmit);
    libssh2_session_callback_set(connection->session, LIBSSH2_CALLBACK_DISCONNECT,
                                 (void *)on_disconnect);
}

/* Appends those of `names` that `allowed` has; all, if it is NULL. */
static void add_allowed(struct string_list *chosen, const char *names, const char *allowed)
{
    AUTO(string_list) candidates = {0};
    text_split(names, ",", &candidates);
    for (size_t i = 0; i < candidates.count; i++)
        if (!allowed || comma_list_contains(allowed, candidates.items[i]))
            string_list_add(chosen, candidates.items[i]);
}

/* libssh2 would drop the others itself, but with an overlapping memcpy. */
static char *join_supported(struct connection *connection, int method,
                            const struct string_list *names)
{
    const char **supported = NULL;
    int count = libssh2_session_supported_algs(connection->session, method, &supported);
    struct buffer joined = {0};
    for (size_t i = 0; i < names->count; i++)
        for (int j = 0; j < count; j++)
            if (strcmp(names->items[i], supported[j]) == 0)
                buffer_printf(&joined, "%s%s", joined.size ? "," : "", supported[j]);
    libssh2_free(connection->session, supported);
    return buffer_take(&joined);
}

/* Sets a range of libssh2's methods, and releases `chosen`. */
static bool prefer(struct connection *connection, int first, int last, struct string_list *chosen)
{
    AUTO_FREE char *text = join_supported(connection, first, chosen);
    bool is_set = *text != '\0';
    for (int method = first; method <= last; method++)
        is_set = is_set && libssh2_session_method_pref(connection->session, method, text) == 0;
    string_list_release(chosen);
    return is_set;
}

/* Known types go first, or a host known by one of its keys would show another, and seem changed. */
static void add_host_key_algorithms(struct string_list *chosen, const struct settings *settings,
                                    const struct trust *trust, bool known)
{
    for (size_t i = 0; i < COUNT_OF(host_key_types); i++)
        if (trust_lists(trust, KNOWN_HOST_KEY, host_key_types[i].key_type) == known)
            add_allowed(chosen, host_key_types[i].algorithms, settings->host_key_algorithms);
}

bool connection_choose_algorithms(struct connection *connection, const struct settings *settings,
                                  const struct trust *trust)
{
    struct string_list chosen = {0};
    add_allowed(&chosen, key_exchanges, settings->key_exchanges);
    if (chosen.count)
        add_allowed(&chosen, extensions, NULL);
    if (!prefer(connection, LIBSSH2_METHOD_KEX, LIBSSH2_METHOD_KEX, &chosen))
        return false;
    add_host_key_algorithms(&chosen, settings, trust, true);
    add_host_key_algorithms(&chosen, settings, trust, false);
    if (!prefer(connection, LIBSSH2_METHOD_HOSTKEY, LIBSSH2_METHOD_HOSTKEY, &chosen))
        return false;
    add_allowed(&chosen, ciphers, settings->ciphers);
    if (!prefer(connection, LIBSSH2_METHOD_CRYPT_CS, LIBSSH2_METHOD_CRYPT_SC, &chosen))
        return false;
    add_allowed(&chosen, macs, settings->macs);
    return prefer(connection, LIBSSH2_METHOD_MAC_CS, LIBSSH2_METHOD_MAC_SC, &chosen);
}

static bool shares_one(int method, const char *names, const char *allowed, const char *offered)
{
    AUTO(string_list) ours = {0};
    AUTO(string_list) shared = {0};
    struct connection unconnected = {.session = libssh2_session_init()};
    add_allowed(&ours, names, allowed);
    AUTO_FREE char *supported = join_supported(&unconnected, method, &ours);
    libssh2_session_free(unconnected.session);
    if (*supported && offered)
        add_allowed(&shared, supported, offered);
    return shared.count > 0;
}

bool connection_would_agree(const struct settings *settings, const struct proposal *proposal,
                            const char *host_key_type)
{
    const char *host_keys = "";
    for (size_t i = 0; i < COUNT_OF(host_key_types); i++)
        if (strcmp(host_key_types[i].key_type, host_key_type) == 0)
            host_keys = host_key_types[i].algorithms;
    return shares_one(LIBSSH2_METHOD_KEX, key_exchanges, settings->key_exchanges,
                      proposal->key_exchanges) &&
           shares_one(LIBSSH2_METHOD_HOSTKEY, host_keys, settings->host_key_algorithms,
                      proposal->host_keys) &&
           shares_one(LIBSSH2_METHOD_CRYPT_CS, ciphers, settings->ciphers, proposal->ciphers) &&
           shares_one(LIBSSH2_METHOD_MAC_CS, macs, settings->macs, proposal->macs);
}

void connection_begin_turn(struct connection *connection)
{
    connection->received = 0;
    connection->is_dry = false;
    if (connection->unsent.size)
        buffer_consume(&connection->unsent,
                       send_some(connection, connection->unsent.data, connection->unsent.size));
    if (connection->unsent.size == 0)
        buffer_release(&connection->unsent);
}

void connection_end_turn(struct connection *connection, bool has_more_to_write)
{
    watch_set(connection->socket, true, has_more_to_write || connection->unsent.size);
}

void connection_unwind(struct connection *connection)
{
    connection->is_broken = true;
    connection->is_unwinding = true;
}

void connection_close(struct connection *connection)
{
    connection_unwind(connection);
    libssh2_session_free(connection->session);
    pool_release(&connection->memory);
    watch_destroy(connection->socket);
    buffer_release(&connection->unsent);
    buffer_release(&connection->greeting);
}
