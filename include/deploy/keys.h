/* What the state says of the keys that deploys installed. */
#pragma once

#include "deploy/operation.h"

/* Whether the controller's key may open tunnels wherever it is installed. */
bool keys_allow_forwarding(const struct operation *operation);
