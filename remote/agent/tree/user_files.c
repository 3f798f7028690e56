/* Telling the user's files from ours. */
#include "user_files.h"

#include <string.h>

#include "common/files.h"

char *forwarding_target(const struct tree *tree, const char *path)
{
    struct buffer target = {0};
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        buffer_append_text(&target, "../");
    buffer_printf(&target, "../../../%s/%s", tree->link_name, path);
    return buffer_take(&target);
}

bool is_same_file(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

struct search {
    const struct tree *tree;
    struct manifest record;
    bool is_exact;
    struct user_files *files;
};

/* It spares hashing the files that two versions have in common. */
static bool is_in_current_too(const struct search *search, const char *path,
                              const struct stat *status)
{
    const char *current = search->tree->current;
    if (!current || status->st_nlink < 2 || strcmp(current, search->files->version) == 0)
        return false;
    AUTO_FREE char *location = xformat("%s/%s", current, path);
    struct stat other;
    return lstat(location, &other) == 0 && is_same_file(status, &other);
}

static bool is_our_file(const struct search *search, const char *location, const char *path,
                        const struct stat *status)
{
    const struct manifest_entry *entry = manifest_find(&search->record, path);
    if (S_ISLNK(status->st_mode)) {
        AUTO_FREE char *target = link_read(location);
        AUTO_FREE char *forwarding = forwarding_target(search->tree, path);
        if (target && strcmp(target, forwarding) == 0)
            return true;
    }
    return entry && entry->type != ENTRY_FOLDER &&
           (!search->is_exact || !search->tree->is_artifact ||
            is_in_current_too(search, path, status) ||
            file_is_like(search->tree, location, status, entry));
}

/* `folder` is "" or ends in a slash. Returns false if it cannot be listed. */
static bool search_folder(const struct search *search, const char *folder)
{
    AUTO_FREE char *above = xformat("%s/%s", search->files->version, folder);
    AUTO(string_list) names = {0};
    struct error ignored;
    if (folder_list(above, &names, &ignored) < 0)
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *location = xformat("%s%s", above, names.items[i]);
        AUTO_FREE char *path = xformat("%s%s", folder, names.items[i]);
        AUTO_FREE char *below = xformat("%s/", path);
        const struct manifest_entry *entry = manifest_find(&search->record, path);
        struct stat status;
        task_still_working();
        if (lstat(location, &status) < 0)
            continue;
        if (S_ISDIR(status.st_mode)
                ? entry && entry->type == ENTRY_FOLDER && search_folder(search, below)
                : is_our_file(search, location, path, &status))
            string_list_add(&search->files->ours, path);
        else if (lstat(location, &status) == 0) /* a host that shares it may have been quicker */
            string_list_add(&search->files->theirs, path);
    }
    return true;
}

static void find(const struct tree *tree, const char *version, bool is_exact,
                 struct user_files *files)
{
    struct search search = {tree, .is_exact = is_exact, .files = files};
    files->version = xstrdup(version);
    record_load(tree, version, &search.record);
    search_folder(&search, "");
    manifest_release(&search.record);
}

void user_files_find(const struct tree *tree, const char *version, struct user_files *files)
{
    find(tree, version, false, files);
}

void user_files_find_exactly(const struct tree *tree, const char *version, struct user_files *files)
{
    find(tree, version, true, files);
}

void user_files_release(struct user_files *files)
{
    free(files->version);
    string_list_release(&files->theirs);
    string_list_release(&files->ours);
}
