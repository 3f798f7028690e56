#pragma once

#include "capture.h"

/* Prints each distinct output once, under the list of hosts that gave it. */
void fold_print(const struct fleet *fleet, const struct capture *captures);
