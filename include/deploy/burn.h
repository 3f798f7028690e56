/* Burn-in: loading every GPU of every host at once. */
#pragma once

#include <jansson.h>

#include "deploy/operation.h"

enum {
    BURN_DEFAULT_SECONDS = 60,
    BURN_MAX_SECONDS = 24 * 3600,
};

/*
 * Follows probe_gpus. Loads the usable nodes' GPUs for `seconds`, and adds what it finds to the
 * operation's findings. A node stays usable unless it is lost. Returns the `gpus` of --json, which
 * burn_to_json in analysis/burn.h describes: empty, and with no finding, if no node has a GPU.
 */
json_t *burn_in_run(struct operation *operation, double seconds);
