#include "model/host_groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t position_of(const struct host_groups *census, const char *value)
{
    size_t at = 0;
    while (at < census->count && strcmp(census->groups[at].value, value) != 0)
        at++;
    return at;
}

void host_groups_add(struct host_groups *census, const char *value, const char *host)
{
    if (!value)
        return;
    size_t at = position_of(census, value);
    if (at == census->count)
        APPEND(census->groups, census->count)->value = xstrdup(value);
    string_list_add(&census->groups[at].hosts, host);
    struct host_groups_group grown = census->groups[at];
    for (; at > 0 && census->groups[at - 1].hosts.count < grown.hosts.count; at--)
        census->groups[at] = census->groups[at - 1];
    census->groups[at] = grown;
}

void host_groups_adopt(struct host_groups *census, char *value, const char *host)
{
    host_groups_add(census, value, host);
    free(value);
}

const char *host_groups_usual(const struct host_groups *census)
{
    return census->count ? census->groups[0].value : NULL;
}

const char *host_groups_usual_or(const struct host_groups *census, const char *favourite)
{
    const char *usual = host_groups_usual(census);
    return usual && favourite &&
                   host_groups_count(census, favourite) == host_groups_count(census, usual)
               ? favourite
               : usual;
}

double host_groups_usual_number(const struct host_groups *census)
{
    double usual = 0;
    for (size_t i = 0; i < census->count; i++)
        if (census->groups[i].hosts.count == census->groups[0].hosts.count)
            usual = fmax(usual, strtod(census->groups[i].value, NULL));
    return usual;
}

bool host_groups_is_tied(const struct host_groups *census)
{
    return census->count > 1 && census->groups[0].hosts.count == census->groups[1].hosts.count;
}

size_t host_groups_count(const struct host_groups *census, const char *value)
{
    size_t at = position_of(census, value);
    return at < census->count ? census->groups[at].hosts.count : 0;
}

void host_groups_release(struct host_groups *census)
{
    for (size_t i = 0; i < census->count; i++) {
        free(census->groups[i].value);
        string_list_release(&census->groups[i].hosts);
    }
    free(census->groups);
    *census = (struct host_groups){0};
}
