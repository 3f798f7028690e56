/* One tree on its way to the hosts: transfer.c talks to each, and routes.c says who feeds it. */
#pragma once

#include "common/sync.h"
#include "feed.h"
#include "plan/relay.h"

struct transfer {
    struct operation *operation;
    bool *lacking; /* by node; if it is given, the hosts are only asked */
    struct feeding feeding;
    struct relay *relay;
    unsigned char key[SYNC_KEY_SIZE];
    struct buffer manifest_frame;
    struct delivery *deliveries;
    size_t count;
    size_t running;
    size_t incomplete;
    size_t fed_straight;
    double began;
    double last_reviewed;
};

struct delivery {
    struct transfer *transfer;
    size_t index;
    struct node *node;
    struct task *task;
    struct frame_splitter messages;
    size_t manifest_left;
    uint64_t bytes_wanted; /* 0 until it says */
    uint64_t bytes_left;
    bool is_complete;

    const char *address;
    uint32_t port;
    bool has_joined;
    bool has_route;
    uint32_t route;
    size_t upstream;
    struct feed *feed;
    unsigned wrong_hashes;
    char *peer_trouble; /* why it last could not fetch */
};

/* The host has said what it lacks: it starts serving, or is just sent the little that it needs. */
void routes_offer(struct delivery *delivery);
void routes_join(struct delivery *delivery, enum relay_role role);
void routes_take_stall(struct delivery *delivery, struct sync_stall stall);
void routes_close(struct delivery *delivery);

/* Tells each host whose upstream has changed. */
void routes_apply(struct transfer *transfer);

/* Names the hosts that the relay had to go round. */
void routes_report(const struct transfer *transfer);
