/*
 * Files from host to host. A client sends the size and bytes of its SYNC_WANTS, and gets the files'
 * bytes end to end. The server reads them from disk, so a slow client never slows its host.
 */
#pragma once

#include "tls.h"
#include "tree.h"

/* Serves the wanted version as it arrives, until the task ends. Returns the port, or 0. */
uint16_t relay_serve(const struct tree *tree, const char *address, const struct tls_key *key);
bool relay_is_serving(void);

/* Wakes the clients that are waiting for more to arrive. */
void relay_announce(void);

/* Says that the link now leads to the wanted version. Call it before the old files go. */
void relay_note_switch(void);

/* A child process that fetches files from a peer. A zeroed one is stopped. */
struct fetcher {
    pid_t pid;
    int bytes; /* to read */
    int cause; /* why they ended */
};

int fetcher_start(struct fetcher *fetcher, const struct buffer *wants, struct sync_peer peer,
                  const struct tls_key *key, struct error *error);

/* Leaves in `error` what the fetcher said, if anything. */
void fetcher_stop(struct fetcher *fetcher, struct error *error);
