#include "model/host_groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t position_of(const struct host_groups *groups, const char *value)
{
    size_t at = 0;
    while (at < groups->count && strcmp(groups->groups[at].value, value) != 0)
        at++;
    return at;
}

void host_groups_add(struct host_groups *groups, const char *value, const char *host)
{
    if (!value)
        return;
    size_t at = position_of(groups, value);
    if (at == groups->count)
        APPEND(groups->groups, groups->count)->value = xstrdup(value);
    string_list_add(&groups->groups[at].hosts, host);
    struct host_group grown = groups->groups[at];
    for (; at > 0 && groups->groups[at - 1].hosts.count < grown.hosts.count; at--)
        groups->groups[at] = groups->groups[at - 1];
    groups->groups[at] = grown;
}

void host_groups_adopt(struct host_groups *groups, char *value, const char *host)
{
    host_groups_add(groups, value, host);
    free(value);
}

const char *host_groups_usual(const struct host_groups *groups)
{
    return groups->count ? groups->groups[0].value : NULL;
}

const char *host_groups_usual_or(const struct host_groups *groups, const char *favourite)
{
    const char *usual = host_groups_usual(groups);
    return usual && favourite &&
                   host_groups_count(groups, favourite) == host_groups_count(groups, usual)
               ? favourite
               : usual;
}

double host_groups_usual_number(const struct host_groups *groups)
{
    double usual = 0;
    for (size_t i = 0; i < groups->count; i++)
        if (groups->groups[i].hosts.count == groups->groups[0].hosts.count)
            usual = fmax(usual, strtod(groups->groups[i].value, NULL));
    return usual;
}

bool host_groups_is_tied(const struct host_groups *groups)
{
    return groups->count > 1 && groups->groups[0].hosts.count == groups->groups[1].hosts.count;
}

size_t host_groups_count(const struct host_groups *groups, const char *value)
{
    size_t at = position_of(groups, value);
    return at < groups->count ? groups->groups[at].hosts.count : 0;
}

void host_groups_release(struct host_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        free(groups->groups[i].value);
        string_list_release(&groups->groups[i].hosts);
    }
    free(groups->groups);
    *groups = (struct host_groups){0};
}
