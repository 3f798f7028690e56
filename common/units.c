#include "common/units.h"

#include <stdio.h>

#include "common/memory.h"

struct size_text size_to_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    uint64_t scale = 1;
    while (bytes / scale >= 1024 && unit + 1 < COUNT_OF(units)) {
        scale *= 1024;
        unit++;
    }
    struct size_text size;
    snprintf(size.text, sizeof(size.text), "%.*f %s", bytes % scale && bytes / scale < 100 ? 1 : 0,
             (double)bytes / (double)scale, units[unit]);
    return size;
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
