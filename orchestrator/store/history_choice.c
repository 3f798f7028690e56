/* Which stored result is meant: by id, by name, or as the last. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/files.h"
#include "common/text.h"
#include "history_private.h"

bool entry_is_named(const struct entry *entry, const char *name)
{
    return !entry->trouble &&
           strcasecmp(entry->is_isolation ? "isolate" : entry->result.name, name) == 0;
}

static const struct entry *find_by_id(const struct history *history, const char *id,
                                      struct error *error)
{
    const struct entry *named = NULL;
    const struct entry *started[2] = {0};
    size_t count = 0;
    for (size_t i = 0; i < history->count; i++) {
        const struct entry *entry = &history->entries[i];
        if (strcmp(entry->id, id) == 0)
            return entry;
        if (entry_is_named(entry, id))
            named = entry;
        if (*id && text_starts_with(entry->id, id))
            started[count++ > 0] = entry;
    }
    if (named || count == 1)
        return named ? named : started[0];
    if (count)
        error_format(error, "%zu results start with \"%s\", from %s to %s; give more of the id",
                     count, id, started[0]->id, started[1]->id);
    else
        error_format(error, "no stored result is called \"%s\"; `history` lists them", id);
    return NULL;
}

const struct entry *history_find(const struct history *history, const char *wanted,
                                 struct error *error)
{
    char *path = xstrndup(wanted, strlen(wanted) - text_ends_with(wanted, "/"));
    const struct entry *entry = find_by_id(history, path_name(path), error);
    free(path);
    if (!entry || !entry->trouble)
        return entry;
    error_format(error, "%s: %s", entry->folder, entry->trouble);
    return NULL;
}

const struct entry *history_last(const struct history *history, bool runs_only)
{
    for (size_t i = history->count; i-- > 0;)
        if (!history->entries[i].trouble && !(runs_only && history->entries[i].is_isolation))
            return &history->entries[i];
    return NULL;
}

size_t history_batch(const struct history *history, const struct entry *entry,
                     const struct entry **members)
{
    size_t count = 0;
    for (size_t i = 0; i < history->count; i++) {
        const struct entry *other = &history->entries[i];
        if (other->trouble || other->is_isolation != entry->is_isolation ||
            strcmp(other->batch, entry->batch) != 0)
            continue;
        bool is_cut_repeat = false;
        for (size_t j = 0; j < count && other->was_interrupted && other->series; j++)
            is_cut_repeat |= members[j]->series && strcmp(members[j]->series, other->series) == 0;
        if (!is_cut_repeat)
            members[count++] = other;
    }
    return count;
}
