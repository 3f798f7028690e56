/* Which contents a host has and lacks, and making a version of them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/files.h"
#include "common/files.h"
#include "tree.h"

static int compare_by_digest(const void *left, const void *right)
{
    return digest_compare(&(*(const struct manifest_entry *const *)left)->digest,
                          &(*(const struct manifest_entry *const *)right)->digest);
}

/* Every host must ask for equal files by the same entry, or it would wait for its upstream. */
static int compare_by_digest_and_path(const void *left, const void *right)
{
    int order = compare_by_digest(left, right);
    return order ? order
                 : strcmp((*(const struct manifest_entry *const *)left)->path,
                          (*(const struct manifest_entry *const *)right)->path);
}

const struct manifest_entry **files_by_digest(const struct manifest *manifest, size_t *count)
{
    const struct manifest_entry **files = xcalloc(manifest->count, sizeof(*files));
    *count = 0;
    for (size_t i = 0; i < manifest->count; i++)
        if (manifest->entries[i].type == ENTRY_FILE)
            files[(*count)++] = &manifest->entries[i];
    qsort(files, *count, sizeof(*files), compare_by_digest_and_path);
    return files;
}

const struct manifest_entry *tree_find_present(const struct tree *tree,
                                               const struct manifest_entry *entry)
{
    const struct manifest_entry *in_place = manifest_find(&tree->present, entry->path);
    if (in_place && in_place->type == ENTRY_FILE && compare_by_digest(&in_place, &entry) == 0)
        return in_place;
    const struct manifest_entry **found =
        bsearch(&entry, tree->present_files, tree->present_file_count, sizeof(*tree->present_files),
                compare_by_digest);
    return found ? *found : NULL;
}

char *tree_incoming_path(const struct tree *tree, const struct manifest_entry *entry)
{
    return xformat("%s/%s", tree->incoming, digest_to_text(&entry->digest).hex);
}

/* How much of the file an interrupted transfer left, or -1 if it left all of it, intact. */
static int64_t already_received(const struct tree *tree, const struct manifest_entry *entry)
{
    AUTO_FREE char *path = tree_incoming_path(tree, entry);
    struct stat status;
    struct digest digest;
    struct error ignored;
    if (stat(path, &status) < 0)
        return 0;
    if ((uint64_t)status.st_size < entry->size)
        return status.st_size;
    bool is_intact = sha256_of_file(path, task_still_working, &digest, &ignored) == 0 &&
                     digest_compare(&digest, &entry->digest) == 0;
    return is_intact ? -1 : 0;
}

static int compare_wants(const void *left, const void *right)
{
    uint32_t first = ((const struct sync_want *)left)->entry;
    uint32_t second = ((const struct sync_want *)right)->entry;
    return (first > second) - (first < second);
}

/* `useful` is sorted, as digests in order give names in order. */
static void remove_useless(const struct tree *tree, const struct string_list *useful)
{
    AUTO(string_list) names = {0};
    struct error ignored;
    folder_list(tree->incoming, &names, &ignored);
    for (size_t i = 0, next = 0; i < names.count; i++) {
        while (next < useful->count && strcmp(useful->items[next], names.items[i]) < 0)
            next++;
        AUTO_FREE char *path = xformat("%s/%s", tree->incoming, names.items[i]);
        if (next == useful->count || strcmp(useful->items[next], names.items[i]) != 0)
            tree_remove(path, &ignored);
    }
}

struct sync_want *tree_wants(const struct tree *tree, bool tidy, size_t *count)
{
    size_t file_count;
    AUTO_FREE const struct manifest_entry **files = files_by_digest(&tree->wanted, &file_count);
    struct sync_want *wants = xcalloc(file_count, sizeof(*wants));
    AUTO(string_list) useful = {0};
    bool was_interrupted = access(tree->incoming, F_OK) == 0;
    *count = 0;
    for (size_t i = 0; i < file_count; i++) {
        if ((i && compare_by_digest(&files[i - 1], &files[i]) == 0) ||
            tree_find_present(tree, files[i]))
            continue;
        int64_t received = was_interrupted ? already_received(tree, files[i]) : 0;
        if (received != 0)
            string_list_add(&useful, digest_to_text(&files[i]->digest).hex);
        if (received >= 0)
            wants[(*count)++] =
                (struct sync_want){(uint32_t)(files[i] - tree->wanted.entries), (uint64_t)received};
    }
    if (tidy)
        remove_useless(tree, &useful);
    qsort(wants, *count, sizeof(*wants), compare_wants);
    return wants;
}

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
