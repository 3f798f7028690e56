/* Hosts grouped by some value, to find those that differ from the majority. Zeroed is empty. */
#pragma once

#include "common/string_list.h"

struct host_group {
    char *value;
    struct string_list hosts;
};

/* The largest group comes first; of equals, the one that reached that size first. */
struct host_groups {
    struct host_group *groups;
    size_t count;
};

/* A NULL value is unknown, and is not counted. A host may be counted several times. */
void host_groups_add(struct host_groups *groups, const char *value, const char *host);

/* The same, taking `value` over. */
void host_groups_adopt(struct host_groups *groups, char *value, const char *host);

/* The most common value, or NULL. */
const char *host_groups_usual(const struct host_groups *groups);

/* The same, but `favourite` wins where it is as common as any. */
const char *host_groups_usual_or(const struct host_groups *groups, const char *favourite);

/* For numbers: the most common, and of equally common ones the highest; or 0. */
double host_groups_usual_number(const struct host_groups *groups);

/* Whether no one value is the most common. */
bool host_groups_is_tied(const struct host_groups *groups);

/* How often the value was counted. */
size_t host_groups_count(const struct host_groups *groups, const char *value);

void host_groups_release(struct host_groups *groups);
