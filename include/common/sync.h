/*
 * Frames inside a TASK_SYNC_TREE's input and output.
 *
 * A host that lacks files gets them by one route at a time: from the controller, or from a peer.
 * The controller numbers the routes, and a frame's id says which one it belongs to.
 */
#pragma once

enum sync_message {
    /* From the host. */
    SYNC_ASK_MANIFEST,
    SYNC_PROGRESS, /* u64 bytes left; u64 how far into the tree, by sizes, it has everything */
    SYNC_SERVING,  /* u32 port, or 0 if it cannot */
    SYNC_WANTS,    /* u32 entry and u64 offset for each file that it still lacks */
    SYNC_STALLED,  /* u8 sync_stall, text cause; the route is closed */
    SYNC_CHANGES,  /* the tree is switched in; it serves on until its input ends */

    /* From the controller. */
    SYNC_MANIFEST,
    SYNC_SERVE,    /* the key; text address to listen on */
    SYNC_FETCH,    /* text address, u32 port */
    SYNC_STRAIGHT, /* answered by SYNC_WANTS */
    SYNC_DATA,     /* the wanted bytes, end to end */
};

/* Among the changes of a task on trees, these stand in an action's place, for findings. */
enum tree_notice {
    NOTICE_FILE_KEPT = 'k',
    NOTICE_IN_USE = 'u',
};

enum sync_stall {
    STALL_NO_PEER,
    STALL_WRONG_HASH,
};

enum {
    SYNC_KEY_SIZE = 32,
    SYNC_WANT_SIZE = 12,
    SYNC_MAX_CHANGES_SIZE = 1 << 20,
    SYNC_PROGRESS_MS = 200,
};
