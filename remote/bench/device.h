#pragma once

#include <stdint.h>

/* Where a rank runs. It holds no pointer, so it travels between processes as bytes. */
struct device {
    char host[65];
    char name[96];
    char bus_id[16]; /* empty for host memory */
    int index;
    int pid;
    uint64_t memory_id; /* equal for ranks that draw on the same memory */
};
