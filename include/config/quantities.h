/* Numbers with units. Each function returns false if all of `text` is not such a quantity. */
#pragma once

#include <stdbool.h>

bool quantity_bytes(const char *text, double *bytes);
bool quantity_seconds(const char *text, double *seconds);
bool quantity_bits_per_second(const char *text, double *rate);
bool quantity_gigabytes_per_second(const char *text, double *rate);
