#include "peers.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PING_SECONDS = 1,
    SPARE_SLOTS = 16, /* for connections that have yet to show the token */
    MAX_WORD = 256,
};

struct peer {
    struct channel channel;
    uint32_t place; /* NO_HOST until it has said hello */
    double last_heard;
};

struct peers {
    bool is_hub;
    const char *token;
    double silence_seconds;
    int listener;
    size_t listener_slot;
    struct peer *slots;
    size_t slot_count;
    bool *has_joined; /* by place */
    uint32_t host_count;
    uint32_t absent_count;
    double next_ping;
};

static void admit(struct peer *peer, int fd, uint32_t place, double now)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    *peer = (struct peer){.place = place, .last_heard = now};
    channel_open(&peer->channel, fd, fd);
}

/* Returns a socket that listens, or that is connecting; else -1. */
static int open_socket(bool is_hub, struct keeper_hub *hub)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)hub->port)};
    struct sockaddr *plain = (struct sockaddr *)&address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || inet_pton(AF_INET, hub->address, &address.sin_addr) != 1)
        return -1;
    if (!is_hub)
        return connect(fd, plain, sizeof(address)) == 0 || errno == EINPROGRESS ? fd : -1;
    if (bind(fd, plain, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, plain, &(socklen_t){sizeof(address)}) < 0)
        return -1;
    hub->port = ntohs(address.sin_port);
    return fd;
}

struct peers *peers_create(const struct keeper_request *request, struct keeper_hub *hub,
                           double silence_seconds, struct error *error)
{
    bool is_hub = request->place == 0;
    int fd = request->host_count > 1 ? open_socket(is_hub, hub) : -1;
    if (request->host_count > 1 && fd < 0) {
        error_format_errno(error, "cannot %s %s", is_hub ? "listen on" : "connect to",
                           hub->address);
        return NULL;
    }
    size_t slot_count = is_hub ? request->host_count + SPARE_SLOTS : 1;
    struct peers *peers = xcalloc(1, sizeof(*peers));
    *peers = (struct peers){.is_hub = is_hub,
                            .token = hub->token,
                            .silence_seconds = silence_seconds,
                            .listener = is_hub ? fd : -1,
                            .slots = xcalloc(slot_count, sizeof(*peers->slots)),
                            .slot_count = slot_count,
                            .has_joined = xcalloc(request->host_count, sizeof(bool)),
                            .host_count = request->host_count,
                            .absent_count = is_hub ? request->host_count - 1 : 1};
    if (!is_hub) {
        admit(peers->slots, fd, 0, 0);
        peers_send(peers, PEER_HELLO, request->place, hub->token, strlen(hub->token));
    }
    return peers;
}

void peers_send(struct peers *peers, enum peer_word word, uint32_t id, const void *payload,
                size_t size)
{
    for (size_t i = 0; i < peers->slot_count; i++)
        if (peers->slots[i].place != NO_HOST)
            channel_send(&peers->slots[i].channel, (uint8_t)word, id, payload, size);
}

void peers_watch(struct peers *peers, struct polls *polls)
{
    peers->listener_slot = polls_add(polls, peers->listener, POLLIN);
    for (size_t i = 0; i < peers->slot_count; i++)
        channel_watch(&peers->slots[i].channel, polls);
}

void peers_close_door(struct peers *peers)
{
    if (peers->listener >= 0)
        close(peers->listener);
    peers->listener = -1;
    for (size_t i = 0; i < peers->slot_count; i++)
        if (peers->slots[i].place == NO_HOST)
            channel_close(&peers->slots[i].channel);
}

/* A free one, or else that of the stranger who has waited longest. */
static struct peer *find_slot(struct peers *peers)
{
    struct peer *found = NULL;
    for (struct peer *peer = peers->slots; peer < peers->slots + peers->slot_count; peer++) {
        if (!peer->channel.is_open)
            return peer;
        if (peer->place == NO_HOST && (!found || peer->last_heard < found->last_heard))
            found = peer;
    }
    return found;
}

static void accept_one(struct peers *peers, double now)
{
    struct peer *peer = find_slot(peers);
    int fd = peer ? accept4(peers->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (fd < 0)
        return;
    channel_close(&peer->channel);
    admit(peer, fd, NO_HOST, now);
}

static void take_hello(struct peers *peers, struct peer *peer, const struct frame *frame)
{
    if (frame->type != PEER_HELLO || frame->size != strlen(peers->token) ||
        memcmp(frame->payload, peers->token, frame->size) != 0 || frame->id == 0 ||
        frame->id >= peers->host_count || peers->has_joined[frame->id]) {
        channel_close(&peer->channel);
        return;
    }
    peer->place = frame->id;
    peers->has_joined[peer->place] = true;
    channel_send(&peer->channel, PEER_PING, 0, NULL, 0);
    if (--peers->absent_count == 0)
        peers_close_door(peers);
}

static void advance_peer(struct peers *peers, struct peer *peer, const struct polls *polls,
                         double now, const struct peer_events *events)
{
    struct frame frame;
    if (channel_read(&peer->channel, polls))
        peer->last_heard = now;
    while (channel_next(&peer->channel, MAX_WORD, &frame)) {
        if (peer->place == NO_HOST) {
            take_hello(peers, peer, &frame);
        } else if (frame.type != PEER_PING) {
            events->heard(events->context, peer->place, &frame);
        } else if (!peers->is_hub) {
            /* As answers, the pings of a thousand hosts wake the hub only a few times. */
            peers->absent_count = 0;
            peers_send(peers, PEER_PING, 0, NULL, 0);
        }
    }
    bool is_silent = now - peer->last_heard > peers->silence_seconds;
    if (is_silent)
        channel_close(&peer->channel);
    if (!peer->channel.is_open && peer->place != NO_HOST)
        events->gone(events->context, peer->place, is_silent);
}

void peers_advance(struct peers *peers, const struct polls *polls, double now,
                   const struct peer_events *events)
{
    for (size_t i = 0; i < peers->slot_count; i++)
        if (peers->slots[i].channel.is_open)
            advance_peer(peers, &peers->slots[i], polls, now, events);
    if (peers->listener >= 0 && polls_woke(polls, peers->listener_slot))
        accept_one(peers, now);
    if (peers->is_hub && now >= peers->next_ping) {
        peers_send(peers, PEER_PING, 0, NULL, 0);
        peers->next_ping = now + PING_SECONDS;
    }
}

bool peers_have_joined(const struct peers *peers)
{
    return peers->absent_count == 0;
}

void peers_leave(struct peers *peers)
{
    for (size_t i = 0; i < peers->slot_count; i++)
        channel_close(&peers->slots[i].channel);
}

bool peers_are_gone(const struct peers *peers)
{
    for (size_t i = 0; i < peers->slot_count; i++)
        if (peers->slots[i].channel.is_open)
            return false;
    return true;
}
