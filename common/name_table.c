/* Open addressing, at most half full. */
#include "common/name_table.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

struct name_slot {
    char *name; /* NULL: free */
    size_t hash;
    union {
        size_t number;
        void *pointer;
    };
};

/* FNV-1a. Its high bits are mixed best, and the table uses the low ones. */
static size_t hash_of(const struct name_table *table, const char *name)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (const unsigned char *next = (const unsigned char *)name; *next; next++)
        hash = (hash ^ (uint64_t)(table->ignores_case ? tolower(*next) : *next)) * 0x100000001b3U;
    return (size_t)(hash ^ hash >> 32);
}

/* The slot that holds `name`, or else the free one where it would go. */
static struct name_slot *slot_for(const struct name_table *table, const char *name, size_t hash)
{
    int (*compare)(const char *, const char *) = table->ignores_case ? strcasecmp : strcmp;
    for (size_t i = hash;; i++) {
        struct name_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->name || (slot->hash == hash && compare(slot->name, name) == 0))
            return slot;
    }
}

static void grow(struct name_table *table)
{
    struct name_table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 16;
    table->slots = xcalloc(table->capacity, sizeof(*table->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].name)
            *slot_for(table, old.slots[i].name, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

static struct name_slot *add(struct name_table *table, const char *name)
{
    if (table->count++ * 2 == table->capacity)
        grow(table);
    size_t hash = hash_of(table, name);
    struct name_slot *slot = slot_for(table, name, hash);
    *slot = (struct name_slot){.name = xstrdup(name), .hash = hash};
    return slot;
}

static const struct name_slot *find(const struct name_table *table, const char *name)
{
    const struct name_slot *slot =
        table->count ? slot_for(table, name, hash_of(table, name)) : NULL;
    return slot && slot->name ? slot : NULL;
}

bool name_table_add(struct name_table *table, const char *name, size_t *number)
{
    if (name_table_find(table, name, number))
        return false;
    add(table, name)->number = *number;
    return true;
}

bool name_table_find(const struct name_table *table, const char *name, size_t *number)
{
    const struct name_slot *slot = find(table, name);
    if (slot)
        *number = slot->number;
    return slot != NULL;
}

void name_table_put(struct name_table *table, const char *name, void *pointer)
{
    add(table, name)->pointer = pointer;
}

void *name_table_get(const struct name_table *table, const char *name)
{
    const struct name_slot *slot = find(table, name);
    return slot ? slot->pointer : NULL;
}

void name_table_release(struct name_table *table, void (*destroy)(void *pointer))
{
    for (size_t i = 0; i < table->capacity; i++) {
        if (table->slots[i].name && destroy)
            destroy(table->slots[i].pointer);
        free(table->slots[i].name);
    }
    free(table->slots);
    *table = (struct name_table){.ignores_case = table->ignores_case};
}
