/* Hosts grouped by some value, to tell the usual from the odd. A zeroed census is empty. */
#pragma once

#include "common/string_list.h"

struct census_group {
    char *value;
    struct string_list hosts;
};

/* The largest group comes first; of equals, the one that reached that size first. */
struct census {
    struct census_group *groups;
    size_t count;
};

/* A NULL value is unknown, and is not counted. A host may be counted several times. */
void census_add(struct census *census, const char *value, const char *host);

/* The same, taking `value` over. */
void census_adopt(struct census *census, char *value, const char *host);

/* The most common value, or NULL. */
const char *census_usual(const struct census *census);

/* The same, but `favourite` wins where it is as common as any. */
const char *census_usual_or(const struct census *census, const char *favourite);

/* For numbers: the most common, and of equally common ones the highest; or 0. */
double census_usual_number(const struct census *census);

/* Whether no one value is the most common. */
bool census_is_tied(const struct census *census);

/* How often the value was counted. */
size_t census_count(const struct census *census, const char *value);

void census_release(struct census *census);
