/* A time with its unit, as the cluster file and the options write it. */
#pragma once

#include <stdbool.h>

/* False if all of `text` is not one. */
bool quantity_seconds(const char *text, double *seconds);
