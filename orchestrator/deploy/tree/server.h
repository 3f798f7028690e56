/*
 * Lets hosts fetch a tree from the controller as they do from each other, which is several times as
 * fast as ssh. Only a controller on the cluster's own network, such as its head node, offers that.
 */
#pragma once

#include "common/sync.h"
#include "tree.h"

/* A zeroed one has not been asked for yet. */
struct file_server {
    bool was_tried;
    struct child *process; /* NULL if there is none */
    struct sync_peer peer;
};

/* Whether this host may fetch from it. The first that may starts it, with SYNC_KEY_SIZE bytes. */
bool file_server_offer(struct file_server *server, const struct node *node,
                       const struct source *source, const unsigned char *key);
void file_server_stop(struct file_server *server);
