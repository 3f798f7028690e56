#pragma once

#include <stdint.h>

struct size_text {
    char text[24];
};

/* "512 B", "64 MiB", "1.5 GiB". */
struct size_text size_to_text(uint64_t bytes);

/* "" for one, else "s". */
const char *plural(uint64_t count);
