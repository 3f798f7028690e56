#pragma once

#include "deploy/operation.h"

/* Like hosts_lock, but lets go again at once. */
bool hosts_are_free(struct operation *operation);
