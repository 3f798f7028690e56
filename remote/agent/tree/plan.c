/* What a new version of an artifact costs the host, said before it happens. */
#include <string.h>

#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "tree.h"

enum {
    MAX_LINES = 200 /* of each kind */
};

static bool is_dropped(const struct tree *tree, const struct manifest_entry *present)
{
    const struct manifest_entry *wanted = manifest_find(&tree->wanted, present->path);
    return (!wanted || (wanted->type == ENTRY_FOLDER) != (present->type == ENTRY_FOLDER)) &&
           entries_are_alike(present, manifest_find(&tree->written, present->path));
}

/* Paths that start alike are neighbours, though not always next to their folder. */
static size_t count_dropped_below(const struct tree *tree, size_t folder)
{
    const struct manifest_entry *entries = tree->present.entries;
    size_t count = 0;
    for (size_t i = folder + 1;
         i < tree->present.count && text_starts_with(entries[i].path, entries[folder].path); i++)
        count += entries[i].type != ENTRY_FOLDER &&
                 text_starts_with_folder(entries[i].path, entries[folder].path) &&
                 is_dropped(tree, &entries[i]);
    return count;
}

static void plan_removals(struct task_call *call, const struct tree *tree)
{
    size_t lines = 0;
    for (size_t i = 0; i < tree->present.count; i++) {
        const struct manifest_entry *entry = &tree->present.entries[i];
        if (!is_dropped(tree, entry))
            continue;
        AUTO_FREE char *above = path_parent(entry->path);
        const struct manifest_entry *parent = manifest_find(&tree->present, above);
        if ((parent && is_dropped(tree, parent)) || ++lines > MAX_LINES)
            continue;
        size_t count = entry->type == ENTRY_FOLDER ? count_dropped_below(tree, i) : 0;
        if (count)
            task_change(call, CHANGE_REMOVE, "%s: the %zu file%s that we wrote in %.200s/",
                        tree->description, count, plural(count), entry->path);
        else
            task_change(call, CHANGE_REMOVE, "%s: %.200s%s", tree->description, entry->path,
                        entry->type == ENTRY_FOLDER ? "/, if it is empty" : "");
    }
    if (lines > MAX_LINES)
        task_change(call, CHANGE_REMOVE, "%s: %zu more that the source no longer has",
                    tree->description, lines - MAX_LINES);
}

static bool displaces(const struct tree *tree, const struct manifest_entry *wanted)
{
    const struct manifest_entry *present = manifest_find(&tree->present, wanted->path);
    if (present)
        return !entries_are_alike(present, wanted) &&
               !entries_are_alike(present, manifest_find(&tree->written, wanted->path));
    AUTO_FREE char *location = xformat("%s/%s", tree->link, wanted->path);
    struct stat status;
    return lstat(location, &status) == 0 && !file_is_like(tree, location, &status, wanted);
}

static void plan_displacements(struct task_call *call, const struct tree *tree)
{
    const char *last = NULL;
    size_t lines = 0;
    for (size_t i = 0; i < tree->wanted.count; i++) {
        const struct manifest_entry *wanted = &tree->wanted.entries[i];
        if ((last && text_starts_with_folder(wanted->path, last)) || !displaces(tree, wanted))
            continue;
        last = wanted->path;
        if (++lines <= MAX_LINES)
            task_change(call, CHANGE_UPDATE,
                        "%s: %.200s (the host's own copy goes to " KEPT_FOLDER "/)",
                        tree->description, wanted->path);
    }
    if (lines > MAX_LINES)
        task_change(call, CHANGE_UPDATE, "%s: %zu more whose own copies go to " KEPT_FOLDER "/",
                    tree->description, lines - MAX_LINES);
}

void tree_plan_switch(struct task_call *call, const struct tree *tree)
{
    if (!tree->is_artifact)
        return;
    plan_removals(call, tree);
    plan_displacements(call, tree);
}
