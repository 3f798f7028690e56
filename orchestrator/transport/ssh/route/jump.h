/* A list of jump hosts, as ssh -J takes it. One from ssh_config has passed no check of ours. */
#pragma once

#include <stdbool.h>

/* The last of the hops. */
struct jump_hop {
    char *address;
    char *user;    /* or NULL */
    int port;      /* or 0 */
    char *earlier; /* the hops before it, or NULL */
};

/* Release `hop` whatever the result. */
bool jump_hop_parse(struct jump_hop *hop, const char *jump);
void jump_hop_release(struct jump_hop *hop);
