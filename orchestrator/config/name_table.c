/* On the C library's balanced tree, which no choice of names can make slow. */
#include "name_table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

struct item {
    const char *name;
    size_t number;
};

static int compare_exactly(const void *left, const void *right)
{
    return strcmp(((const struct item *)left)->name, ((const struct item *)right)->name);
}

static int compare_without_case(const void *left, const void *right)
{
    return strcasecmp(((const struct item *)left)->name, ((const struct item *)right)->name);
}

bool name_table_add(struct name_table *table, const char *name, size_t *number)
{
    size_t size = strlen(name) + 1;
    struct item *item = xcalloc(1, sizeof(*item) + size);
    *item = (struct item){memcpy(item + 1, name, size), *number};
    struct item **stored =
        tsearch(item, &table->root, table->keeps_case ? compare_exactly : compare_without_case);
    if (!stored)
        abort(); /* out of memory */
    if (*stored == item)
        return true;
    *number = (*stored)->number;
    free(item);
    return false;
}

bool name_table_find(const struct name_table *table, const char *name, size_t *number)
{
    struct item **stored = tfind(&(struct item){.name = name}, &table->root,
                                 table->keeps_case ? compare_exactly : compare_without_case);
    if (stored)
        *number = (*stored)->number;
    return stored != NULL;
}

void name_table_release(struct name_table *table)
{
    tdestroy(table->root, free);
    table->root = NULL;
}
