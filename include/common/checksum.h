/* Names a build of the agent and finds damage to it, at every login, faster than SHA-256. */
#pragma once

#include <stddef.h>

struct checksum {
    char hex[17];
};

struct checksum checksum_of(const void *data, size_t size);
