#include "relay.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"

enum {
    MAX_CLIENTS = 128,
    GREETING_SECONDS = 10,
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
    bool is_whole = news->has_switched;
    const struct manifest_entry *present = is_whole ? NULL : tree_find_present(client->tree, entry);
    AUTO_FREE char *path = is_whole  ? xformat("%s/%s", client->tree->link, entry->path)
                           : present ? xformat("%s/%s", client->old_version, present->path)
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
    uint32_t size;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* Data that waits in the socket falls out of the processor's cache. */
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){TLS_BATCH_SIZE / 2}, sizeof(int));
    alarm(GREETING_SECONDS);
    client->tls = tls_open(socket, true, key);
    if (!client->tls || tls_greet_full(client->tls) < 0 ||
        tls_read_full(client->tls, &size, sizeof(size)) < 0 ||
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

int relay_serve_folder(char *folder)
{
    static struct news whole = {.has_switched = true};
    static struct tree tree;
    struct tls_key key;
    AUTO(buffer) input = {0};
    struct error error;
    if (file_read("/proc/self/fd/0", PROTOCOL_MAX_MESSAGE, &input, &error) < 0)
        return 1;
    struct wire_reader reader = wire_read(&input);
    wire_get_bytes(&reader, &key, sizeof(key));
    if (manifest_decode(&reader, false, &tree.wanted) < 0)
        return 1;
    tree.link = folder;
    news = &whole;
    accept_clients(&tree, NULL, STDOUT_FILENO, &key);
}
