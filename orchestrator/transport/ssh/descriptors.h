/*
 * Keeping under the open-file limit. Running into it would fail whatever came next, such as
 * reading a key or resolving a name, with a cause that misleads.
 */
#pragma once

#include "client.h"

/* How many names may be looked up at once, with room left for a connection to every host. */
size_t descriptors_lookup_limit(const struct ssh_client *client);

/* Fails if there is no room for one more of the system's ssh. */
int descriptors_check_openssh(const struct ssh_client *client, struct error *error);
