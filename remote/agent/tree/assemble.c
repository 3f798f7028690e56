#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../copy.h"
#include "tree.h"

static bool stays_as_it_is(const struct manifest_entry *present, const struct manifest_entry *entry)
{
    return present->mode == entry->mode && strcmp(present->path, entry->path) == 0;
}

uint64_t tree_bytes_to_copy(const struct tree *tree)
{
    size_t count;
    AUTO_FREE const struct manifest_entry **files = files_by_digest(&tree->wanted, &count);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct manifest_entry *present = tree_find_present(tree, files[i]);
        bool is_repeat = i && digest_compare(&files[i - 1]->digest, &files[i]->digest) == 0;
        bytes += (present ? !stays_as_it_is(present, files[i]) : is_repeat) ? files[i]->size : 0;
    }
    return bytes;
}

/*
 * A hard link where that cannot disturb the version in use or tie two files of the new one
 * together; else a copy. What was received stays in incoming/ until the switch.
 */
static int make_file(const struct tree *tree, const struct manifest_entry *entry, const char *path)
{
    const struct manifest_entry *present = tree_find_present(tree, entry);
    AUTO_FREE char *source =
        present ? xformat("%s/%s", tree->link, present->path) : tree_incoming_path(tree, entry);
    struct stat status;
    bool may_link = present ? stays_as_it_is(present, entry)
                            : stat(source, &status) == 0 && status.st_nlink == 1;
    int result =
        may_link && link(source, path) == 0 ? 0 : copy_to_file(source, entry->size, path, 0600);
    return result < 0 ? -1 : chmod(path, entry->mode);
}

static int make_entry(const struct tree *tree, const struct manifest_entry *entry, const char *path)
{
    if (entry->type == ENTRY_FOLDER)
        return mkdir(path, 0700);
    if (entry->type == ENTRY_LINK)
        return symlink(entry->target, path);
    return make_file(tree, entry, path);
}

int tree_assemble(const struct tree *tree, const char *folder, struct error *error)
{
    for (size_t i = 0; i < tree->wanted.count; i++) {
        const struct manifest_entry *entry = &tree->wanted.entries[i];
        AUTO_FREE char *path = xformat("%s/%s", folder, entry->path);
        if (make_entry(tree, entry, path) < 0)
            return error_errno(error, "cannot make %s", entry->path);
        task_still_working();
    }
    /* Folders get their modes last, since one may be read-only. */
    for (size_t i = tree->wanted.count; i-- > 0;) {
        const struct manifest_entry *entry = &tree->wanted.entries[i];
        AUTO_FREE char *path = xformat("%s/%s", folder, entry->path);
        if (entry->type == ENTRY_FOLDER && chmod(path, entry->mode) < 0)
            return error_errno(error, "cannot set the mode of %s", entry->path);
    }
    return 0;
}
