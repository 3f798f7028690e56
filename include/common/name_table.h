/* Names, each with a number or else each with a pointer. A zeroed table is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct name_table {
    struct name_slot *slots;
    size_t capacity;
    size_t count;
    bool ignores_case;
};

/* Adds `name` with `*number`. If it is there already, yields that number instead, and false. */
bool name_table_add(struct name_table *table, const char *name, size_t *number);
bool name_table_find(const struct name_table *table, const char *name, size_t *number);

/* `name` must be new. */
void name_table_put(struct name_table *table, const char *name, void *pointer);
void *name_table_get(const struct name_table *table, const char *name);

/* Passes each pointer to `destroy`, unless that is NULL. */
void name_table_release(struct name_table *table, void (*destroy)(void *pointer));
