#include "model/census.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t position_of(const struct census *census, const char *value)
{
    size_t at = 0;
    while (at < census->count && strcmp(census->groups[at].value, value) != 0)
        at++;
    return at;
}

void census_add(struct census *census, const char *value, const char *host)
{
    if (!value)
        return;
    size_t at = position_of(census, value);
    if (at == census->count)
        APPEND(census->groups, census->count)->value = xstrdup(value);
    string_list_add(&census->groups[at].hosts, host);
    struct census_group grown = census->groups[at];
    for (; at > 0 && census->groups[at - 1].hosts.count < grown.hosts.count; at--)
        census->groups[at] = census->groups[at - 1];
    census->groups[at] = grown;
}

void census_adopt(struct census *census, char *value, const char *host)
{
    census_add(census, value, host);
    free(value);
}

const char *census_usual(const struct census *census)
{
    return census->count ? census->groups[0].value : NULL;
}

const char *census_usual_or(const struct census *census, const char *favourite)
{
    const char *usual = census_usual(census);
    return usual && favourite && census_count(census, favourite) == census_count(census, usual)
               ? favourite
               : usual;
}

double census_usual_number(const struct census *census)
{
    double usual = 0;
    for (size_t i = 0; i < census->count; i++)
        if (census->groups[i].hosts.count == census->groups[0].hosts.count)
            usual = fmax(usual, strtod(census->groups[i].value, NULL));
    return usual;
}

bool census_is_tied(const struct census *census)
{
    return census->count > 1 && census->groups[0].hosts.count == census->groups[1].hosts.count;
}

size_t census_count(const struct census *census, const char *value)
{
    size_t at = position_of(census, value);
    return at < census->count ? census->groups[at].hosts.count : 0;
}

void census_release(struct census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        free(census->groups[i].value);
        string_list_release(&census->groups[i].hosts);
    }
    free(census->groups);
    *census = (struct census){0};
}
