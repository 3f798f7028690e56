/*
 * How a job's keepers watch each other. Each has a connection to the first host's, the hub, and
 * one that closes or falls silent is a lost host.
 */
#pragma once

#include "channel.h"
#include "common/keeper.h"

enum peer_word {
    PEER_HELLO, /* the token; its id is the sender's place */
    PEER_PING,
    PEER_RANK_ENDED,     /* to the hub: rank_exit */
    PEER_LAUNCHER_ENDED, /* to the hub: u8 whether all its ranks had; its id is the status */
    PEER_DRAIN,          /* from the hub: mpirun has ended, so hold no report back */
    PEER_STOP,           /* these two as ORDER_STOP and ORDER_END */
    PEER_END,
};

struct peer_events {
    void (*heard)(void *context, uint32_t place, const struct frame *frame);
    void (*gone)(void *context, uint32_t place, bool was_silent);
    void *context;
};

struct peers;

/* The hub listens, and sets `hub->port`. Another host connects. */
struct peers *peers_create(const struct keeper_request *request, struct keeper_hub *hub,
                           double silence_seconds, struct error *error);

/* From the hub to all others, or from another to the hub. */
void peers_send(struct peers *peers, enum peer_word word, uint32_t id, const void *payload,
                size_t size);

void peers_watch(struct peers *peers, struct polls *polls);
void peers_advance(struct peers *peers, const struct polls *polls, double now,
                   const struct peer_events *events);

bool peers_have_joined(const struct peers *peers);

/* For a job that is ending: the hub takes no one else in. */
void peers_close_door(struct peers *peers);

/* Closes all connections. */
void peers_leave(struct peers *peers);
bool peers_are_gone(const struct peers *peers);
