/* A listener on each of some hosts, for the others to connect to. */
#pragma once

#include "fleet/fleet.h"
#include "plan/reach.h"

/* Room for two lost SYN packets. */
enum {
    CONNECT_MS = 4000
};

struct listeners;

/* The nodes' positions are those of a reach's members. A NULL node takes no part. */
NEVER_NULL struct listeners *listeners_start(struct fleet *fleet, struct node *const *nodes,
                                             size_t count);

/* Makes, all at once, the attempts that are still to be made. */
void listeners_try(struct listeners *listeners, struct reach *reach, unsigned milliseconds,
                   bool with_full_packet);

/* It does not wait: they are freed when the last has ended. */
void listeners_stop(struct listeners *listeners);
