#include "link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/text.h"
#include "names.h"

enum {
    GREETING_LIMIT = 80,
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

static void note_broken(struct link *link, int error_number)
{
    link->is_broken = true;
    link->error_number = error_number;
}

static ssize_t receive(int fd, void *data, size_t size, UNUSED int flags, void **context)
{
    struct link *link = *context;
    if (link->is_unwinding)
        return -ECONNRESET;
    if (link->is_broken || link->is_dry || link->received >= TURN_READ_LIMIT)
        return -EAGAIN;
    ssize_t got = recv(fd, data, size, 0);
    if (got > 0) {
        link->received += (size_t)got;
        if (link->greeting.size < GREETING_LIMIT)
            buffer_append_capped(&link->greeting, data, (size_t)got, GREETING_LIMIT);
        return got;
    }
    link->is_dry = true;
    if (got == 0 || (errno != EAGAIN && errno != EINTR))
        note_broken(link, got == 0 ? 0 : errno);
    return -EAGAIN;
}

/* An error is left for the next read to find, after whatever the host sent before it. */
static size_t send_some(const struct link *link, const void *data, size_t size)
{
    ssize_t sent = send(watch_fd(link->socket), data, size, MSG_NOSIGNAL);
    if (sent >= 0)
        return (size_t)sent;
    return errno == EAGAIN || errno == EINTR || errno == ENOBUFS ? 0 : size;
}

static ssize_t transmit(UNUSED int fd, const void *data, size_t size, UNUSED int flags,
                        void **context)
{
    struct link *link = *context;
    if (link->is_broken)
        return (ssize_t)size;
    size_t sent = link->unsent.size ? 0 : send_some(link, data, size);
    if (sent < size &&
        !buffer_append_capped(&link->unsent, (const char *)data + sent, size - sent, UNSENT_LIMIT))
        note_broken(link, ENOBUFS);
    return (ssize_t)size;
}

static void on_disconnect(UNUSED LIBSSH2_SESSION *session, UNUSED int reason,
                          UNUSED const char *message, UNUSED int message_size,
                          UNUSED const char *language, UNUSED int language_size, void **context)
{
    struct link *link = *context;
    link->was_dismissed = true;
    note_broken(link, 0);
}

static void *resize(void *memory, size_t size, void **context)
{
    struct link *link = *context;
    return pool_resize(&link->memory, memory, size);
}

static void *allocate(size_t size, void **context)
{
    return resize(NULL, size, context);
}

static void deallocate(void *memory, UNUSED void **context)
{
    pool_free(memory);
}

void link_open(struct link *link, struct uv_loop_s *loop, int fd, loop_callback_f ready,
               void *context)
{
    *link = (struct link){.socket = watch_create(loop, fd, ready, context), .context = context};
    link->session = libssh2_session_init_ex(allocate, deallocate, resize, link);
    libssh2_session_set_blocking(link->session, 0);
    libssh2_session_callback_set(link->session, LIBSSH2_CALLBACK_RECV, (void *)receive);
    libssh2_session_callback_set(link->session, LIBSSH2_CALLBACK_SEND, (void *)transmit);
    libssh2_session_callback_set(link->session, LIBSSH2_CALLBACK_DISCONNECT, (void *)on_disconnect);
}

/* Appends those of `names` that `allowed` has; all, if it is NULL. */
static void add_allowed(struct string_list *chosen, const char *names, const char *allowed)
{
    struct string_list candidates = {0};
    text_split(names, ",", &candidates);
    for (size_t i = 0; i < candidates.count; i++)
        if (!allowed || comma_list_contains(allowed, candidates.items[i]))
            string_list_add(chosen, candidates.items[i]);
    string_list_release(&candidates);
}

/* libssh2 would drop the others itself, but with an overlapping memcpy. */
static char *join_supported(struct link *link, int method, const struct string_list *names)
{
    const char **supported = NULL;
    int count = libssh2_session_supported_algs(link->session, method, &supported);
    struct buffer joined = {0};
    for (size_t i = 0; i < names->count; i++)
        for (int j = 0; j < count; j++)
            if (strcmp(names->items[i], supported[j]) == 0)
                buffer_printf(&joined, "%s%s", joined.size ? "," : "", supported[j]);
    libssh2_free(link->session, supported);
    return buffer_take(&joined);
}

/* Sets a range of libssh2's methods, and releases `chosen`. */
static bool prefer(struct link *link, int first, int last, struct string_list *chosen)
{
    char *text = join_supported(link, first, chosen);
    bool is_set = *text != '\0';
    for (int method = first; method <= last; method++)
        is_set = is_set && libssh2_session_method_pref(link->session, method, text) == 0;
    free(text);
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

bool link_choose_algorithms(struct link *link, const struct settings *settings,
                            const struct trust *trust)
{
    struct string_list chosen = {0};
    add_allowed(&chosen, key_exchanges, settings->key_exchanges);
    if (chosen.count)
        add_allowed(&chosen, extensions, NULL);
    if (!prefer(link, LIBSSH2_METHOD_KEX, LIBSSH2_METHOD_KEX, &chosen))
        return false;
    add_host_key_algorithms(&chosen, settings, trust, true);
    add_host_key_algorithms(&chosen, settings, trust, false);
    if (!prefer(link, LIBSSH2_METHOD_HOSTKEY, LIBSSH2_METHOD_HOSTKEY, &chosen))
        return false;
    add_allowed(&chosen, ciphers, settings->ciphers);
    if (!prefer(link, LIBSSH2_METHOD_CRYPT_CS, LIBSSH2_METHOD_CRYPT_SC, &chosen))
        return false;
    add_allowed(&chosen, macs, settings->macs);
    return prefer(link, LIBSSH2_METHOD_MAC_CS, LIBSSH2_METHOD_MAC_SC, &chosen);
}

void link_begin_turn(struct link *link)
{
    link->received = 0;
    link->is_dry = false;
    if (link->unsent.size)
        buffer_consume(&link->unsent, send_some(link, link->unsent.data, link->unsent.size));
    if (link->unsent.size == 0)
        buffer_release(&link->unsent);
}

void link_end_turn(struct link *link, bool has_more_to_write)
{
    watch_set(link->socket, true, has_more_to_write || link->unsent.size);
}

void link_unwind(struct link *link)
{
    link->is_broken = true;
    link->is_unwinding = true;
}

void link_close(struct link *link)
{
    link_unwind(link);
    libssh2_session_free(link->session);
    pool_release(&link->memory);
    watch_destroy(link->socket);
    buffer_release(&link->unsent);
    buffer_release(&link->greeting);
}
