#pragma once

#include "model/result.h"

/* Busbw against size in a few lines of at most 80 columns, or "" with fewer than three sizes. */
NEVER_NULL char *chart_of_bandwidth(const struct result *result);
