/* Many hosts' output, as pdsh and dshbak show it. */
#pragma once

#include "common/buffer.h"

struct host_output {
    const char *host;
    const struct buffer *streams; /* stdout and stderr */
};

/* Prints each distinct output once, under the list of hosts that gave it. */
void fold_print(const struct host_output *outputs, size_t count);
