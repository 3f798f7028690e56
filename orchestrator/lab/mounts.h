/* How a host's view of the files differs from the machine's. */
#pragma once

#include "layout.h"

/* Runs in the host's own namespaces, and changes nothing outside them. */
int mounts_prepare_host(const struct lab_layout *layout, const struct host *host,
                        struct error *error);
