#include "relay.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"

enum {
    MAX_CLIENTS = 128,
    GREETING_SECONDS = 10,
    CONNECT_SECONDS = 2, /* room for one lost SYN */
    HANDSHAKE_SECONDS = 8,
    PIPE_BYTES = 1 << 20,
};

/* Shared by the receiving process and those that serve. */
static struct news {
    atomic_uint arrivals;
    atomic_bool has_switched;
} * news;

struct client {
    const struct tree *tree;
    struct tls *tls;
    char *old_version; /* by its own path, since the link will move */
    char block[TLS_BATCH_SIZE];
    size_t filled;
};

bool relay_is_serving(void)
{
    return news;
}

void relay_announce(void)
{
    if (!news)
        return;
    news->arrivals++;
    syscall(SYS_futex, &news->arrivals, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void relay_note_switch(void)
{
    if (news)
        news->has_switched = true;
    relay_announce();
}

static int flush(struct client *client)
{
    size_t size = client->filled;
    client->filled = 0;
    return tls_write(client->tls, client->block, size);
}

static int open_contents(const struct client *client, const struct manifest_entry *entry)
{
    const struct manifest_entry *present = tree_find_present(client->tree, entry);
    AUTO_FREE char *path = news->has_switched ? xformat("%s/%s", client->tree->link, entry->path)
                           : present          ? xformat("%s/%s", client->old_version, present->path)
                                              : tree_incoming_path(client->tree, entry);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int send_file(struct client *client, const struct manifest_entry *entry, uint64_t offset)
{
    int fd = -1;
    int result = 0;
    while (result == 0 && offset < entry->size) {
        unsigned arrivals = news->arrivals;
        bool is_whole = news->has_switched;
        if (fd < 0)
            fd = open_contents(client, entry);
        size_t room = sizeof(client->block) - client->filled;
        room = entry->size - offset < room ? entry->size - offset : room;
        ssize_t got = fd < 0 ? 0 : pread(fd, client->block + client->filled, room, (off_t)offset);
        if (got > 0) {
            offset += (uint64_t)got;
            client->filled += (size_t)got;
            result = client->filled == sizeof(client->block) ? flush(client) : 0;
        } else if (got < 0 || is_whole || flush(client) < 0) {
            result = -1;
        } else {
            /* Opened again after waiting: a file that failed its hash is replaced. */
            if (fd >= 0)
                close(fd);
            fd = -1;
            syscall(SYS_futex, &news->arrivals, FUTEX_WAIT, arrivals, NULL, NULL, 0);
        }
    }
    if (fd >= 0)
        close(fd);
    return result;
}

static _Noreturn void serve_client(struct client *client, int socket, const struct tls_key *key)
{
    const struct manifest *wanted = &client->tree->wanted;
    struct error ignored;
    uint32_t size;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    alarm(GREETING_SECONDS);
    client->tls = tls_open(socket, true, key, &ignored);
    if (!client->tls || tls_read_full(client->tls, &size, sizeof(size)) < 0 ||
        (size = ntohl(size)) > wanted->count * SYNC_WANT_SIZE)
        _exit(1);
    alarm(0);
    char *request = xcalloc(size, 1);
    struct wire_reader wants = {request, size, tls_read_full(client->tls, request, size) < 0};
    while (wire_more(&wants)) {
        struct sync_want want = sync_want_get(&wants);
        if (want.entry >= wanted->count ||
            send_file(client, &wanted->entries[want.entry], want.offset) < 0)
            _exit(1);
    }
    _exit(flush(client) < 0);
}

static _Noreturn void accept_clients(const struct tree *tree, char *old_version, int listener,
                                     const struct tls_key *key)
{
    static struct client client;
    client.tree = tree;
    client.old_version = old_version;
    for (int clients = 0;;) {
        int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            clients--;
        pid_t child = socket >= 0 && clients < MAX_CLIENTS ? fork() : -1;
        if (child == 0)
            serve_client(&client, socket, key);
        clients += child > 0;
        if (socket >= 0)
            close(socket);
        else
            usleep(10000);
    }
}

uint16_t relay_serve(const struct tree *tree, const char *address_text, const struct tls_key *key)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t size = sizeof(address);
    void *shared =
        mmap(NULL, sizeof(*news), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    AUTO_FREE char *old_version = realpath(tree->link, NULL);
    pid_t server = -1;
    if (shared != MAP_FAILED && listener >= 0 &&
        inet_pton(AF_INET, address_text, &address.sin_addr) == 1 &&
        bind(listener, (struct sockaddr *)&address, size) == 0 &&
        listen(listener, MAX_CLIENTS) == 0 &&
        getsockname(listener, (struct sockaddr *)&address, &size) == 0) {
        news = shared;
        server = fork();
    }
    if (server == 0)
        accept_clients(tree, old_version, listener, key);
    if (listener >= 0)
        close(listener);
    return server < 0 ? 0 : ntohs(address.sin_port);
}

static void limit_waits(int socket, int option, int seconds)
{
    setsockopt(socket, SOL_SOCKET, option, &(struct timeval){seconds, 0}, sizeof(struct timeval));
}

static struct tls *call_peer(struct sync_peer server, const struct tls_key *key,
                             struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)server.port)};
    int peer = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (peer < 0 || inet_pton(AF_INET, server.address, &address.sin_addr) != 1) {
        error_format(error, "no connection can be made");
        return NULL;
    }
    limit_waits(peer, SO_SNDTIMEO, CONNECT_SECONDS);
    if (connect(peer, (struct sockaddr *)&address, sizeof(address)) < 0) {
        error_format(error, "%s", errno == EINPROGRESS ? "no answer" : strerror(errno));
        return NULL;
    }
    limit_waits(peer, SO_RCVTIMEO, HANDSHAKE_SECONDS);
    struct tls *tls = tls_open(peer, false, key, error);
    /* From here the peer may rightly be silent, and the controller watches the progress. */
    limit_waits(peer, SO_SNDTIMEO, 0);
    limit_waits(peer, SO_RCVTIMEO, 0);
    return tls;
}

static void fetch(struct tls *tls, const struct buffer *wants, int output)
{
    AUTO(buffer) request = {0};
    wire_put_span(&request, (struct span){wants->data, wants->size});
    static char block[TLS_BATCH_SIZE];
    ssize_t got = tls_write(tls, request.data, request.size);
    while (got >= 0 && (got = tls_read(tls, block, sizeof(block))) > 0)
        got = write_all(output, block, (size_t)got);
}

int fetcher_start(struct fetcher *fetcher, const struct buffer *wants, struct sync_peer peer,
                  const struct tls_key *key, struct error *error)
{
    int bytes[2];
    int cause[2];
    if (pipe2(bytes, O_CLOEXEC) < 0 || pipe2(cause, O_CLOEXEC) < 0 || (fetcher->pid = fork()) < 0) {
        fetcher->pid = 0;
        return error_errno(error, "cannot start a process");
    }
    if (fetcher->pid == 0) {
        struct tls *tls = call_peer(peer, key, error);
        if (tls)
            fetch(tls, wants, bytes[1]);
        else
            write_all(cause[1], error->text, strlen(error->text));
        _exit(0);
    }
    fcntl(bytes[0], F_SETPIPE_SZ, PIPE_BYTES);
    close(bytes[1]);
    close(cause[1]);
    fetcher->bytes = bytes[0];
    fetcher->cause = cause[0];
    return 0;
}

void fetcher_stop(struct fetcher *fetcher, struct error *error)
{
    if (!fetcher->pid)
        return;
    kill(fetcher->pid, SIGKILL);
    waitpid(fetcher->pid, NULL, 0);
    char cause[256] = {0};
    bool has_cause = read_full(fetcher->cause, cause, sizeof(cause) - 1) > 0;
    error_format(error, "%s", has_cause ? cause : "the connection broke");
    close(fetcher->bytes);
    close(fetcher->cause);
    *fetcher = (struct fetcher){0};
}
