#include "common/checksum.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* It can be undone, so a change to any one word changes the sum. */
static uint64_t mix(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * 0x9e3779b97f4a7c15U;
    return sum << 29 | sum >> 35;
}

struct checksum checksum_of(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t sum = size;
    size_t at = 0;
    for (uint64_t word; at + sizeof(word) <= size; at += sizeof(word)) {
        memcpy(&word, bytes + at, sizeof(word));
        sum = mix(sum, word);
    }
    for (; at < size; at++)
        sum = mix(sum, bytes[at]);
    struct checksum checksum;
    snprintf(checksum.hex, sizeof(checksum.hex), "%016" PRIx64, sum);
    return checksum;
}
