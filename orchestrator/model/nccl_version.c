#include <stdlib.h>

#include "model/check.h"

bool nccl_is_at_least(const struct facts *facts, int major, int minor, int patch)
{
    const char *text = fact_text(facts, "nccl/version");
    const int wanted[] = {major, minor, patch};
    for (size_t i = 0; text && i < COUNT_OF(wanted); i++) {
        char *end;
        long part = strtol(text, &end, 10);
        if (part != wanted[i])
            return part > wanted[i];
        text = end + (*end == '.');
    }
    return text;
}
