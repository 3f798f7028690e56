#pragma once

#include <stddef.h>

/* Sorts the figures, and interpolates between the two nearest. NAN if there are none. */
double percentile_of(double *figures, size_t count, double percent);
