/*
 * Frames inside a TASK_SYNC_TREE's input and output.
 *
 * A host that lacks files gets them by one route at a time: from the controller, or from a peer.
 * The controller numbers the routes, and a frame's id says which one it belongs to.
 */
#pragma once

#include "common/message.h"

enum sync_message {
    /* From the host. */
    SYNC_ASK_MANIFEST,
    SYNC_PROGRESS, /* sync_progress */
    SYNC_SERVING,  /* u32 port, or 0 if it cannot */
    SYNC_WANTS,    /* a sync_want for each file that it still lacks */
    SYNC_STALLED,  /* sync_stall; the route is closed */
    SYNC_CHANGES,  /* the tree is switched in; it serves on until its input ends */

    /* From the controller. */
    SYNC_MANIFEST,
    SYNC_SERVE,    /* the key; text address to listen on */
    SYNC_FETCH,    /* the key; sync_peer */
    SYNC_STRAIGHT, /* answered by SYNC_WANTS */
    SYNC_DATA,     /* the wanted bytes, end to end */
};

struct sync_progress {
    uint64_t left;
    uint64_t position; /* how far into the tree, by sizes, it has everything */
};
MESSAGE(sync_progress, left, position);

struct sync_want {
    uint32_t entry; /* of the manifest */
    uint64_t offset;
};
MESSAGE(sync_want, entry, offset);

struct sync_stall {
    bool is_wrong_hash; /* else the peer failed */
    const char *cause;
};
MESSAGE(sync_stall, is_wrong_hash, cause);

struct sync_peer {
    const char *address;
    uint32_t port;
};
MESSAGE(sync_peer, address, port);

enum {
    SYNC_KEY_SIZE = 32,
    SYNC_WANT_SIZE = 12,
    SYNC_MAX_CHANGES_SIZE = 1 << 20,
    SYNC_PROGRESS_MS = 200,
};
