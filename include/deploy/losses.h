/* Whose fault it is when connections are lost under load: the hosts', or the network's. */
#pragma once

#include "deploy/operation.h"

/*
 * Gives `host-died` to those of the loaded hosts that are newly lost, and have restarted or do not
 * answer. While no host shows that our network works, it waits for one; several that stay silent
 * are only unreachable. `load` ends the message: "during the burn-in".
 */
void losses_blame(struct operation *operation, struct node *const *loaded, size_t count,
                  const char *load);
