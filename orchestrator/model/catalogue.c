#include "model/catalogue.h"

#include <string.h>

const struct finding_kind catalogue[FINDING_OTHER + 1] = {
#define FINDING(name, ...) [FINDING_##name] = {__VA_ARGS__},
#include "model/catalogue_list.h"
#undef FINDING
};

enum finding_id catalogue_find(const char *id)
{
    enum finding_id found = FINDING_NONE + 1;
    while (found < FINDING_OTHER && strcmp(catalogue[found].id, id) != 0)
        found++;
    return found;
}

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"error", "warning", "unknown", "note"};
    return names[severity];
}
