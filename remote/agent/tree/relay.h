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

/*
 * On the controller: serves a finished tree until it is killed. Standard input is a file with the
 * key and the manifest, and standard output the listening socket.
 */
int relay_serve_folder(char *folder);
