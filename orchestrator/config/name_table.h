/* Names, each with a number. A zeroed table is empty and ignores letter case. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct name_table {
    struct name_slot *slots;
    size_t capacity;
    size_t count;
    bool keeps_case;
};

/* Adds `name` with `*number`. If it is there already, yields that number instead, and false. */
bool name_table_add(struct name_table *table, const char *name, size_t *number);

bool name_table_find(const struct name_table *table, const char *name, size_t *number);
void name_table_release(struct name_table *table);
