#include "user_files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"

/* Of the link that a shared folder leaves behind. It outlasts further switches. */
static char *forwarding_target(const struct tree *tree, const char *path)
{
    struct buffer target = {0};
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        buffer_append_text(&target, "../");
    buffer_printf(&target, "../../../%s/%s", tree->link_name, path);
    return buffer_take(&target);
}

static bool is_same_file(const struct stat *left, const struct stat *right)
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

/* A source's folders may be read-only. Returns the mode to restore, or 0. */
static mode_t unlock(const char *folder)
{
    struct stat status;
    bool is_locked =
        lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && !(status.st_mode & S_IWUSR);
    return is_locked && chmod(folder, status.st_mode | S_IWUSR) == 0 ? status.st_mode : 0;
}

/* Calls rename, link or the like, with the folders that it writes to unlocked. */
static int with_access(int (*change)(const char *, const char *), const char *from, const char *to)
{
    AUTO_FREE char *from_folder = path_parent(from);
    AUTO_FREE char *to_folder = path_parent(to);
    mode_t modes[] = {unlock(from_folder), unlock(to_folder), change == rename ? unlock(from) : 0};
    int result = change(from, to);
    int cause = errno;
    const char *folders[] = {from_folder, to_folder, result == 0 ? to : from};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (modes[i])
            chmod(folders[i], modes[i]);
    errno = cause;
    return result;
}

static int make_folder(UNUSED const char *from, const char *to)
{
    return mkdir(to, 0755) < 0 && errno != EEXIST ? -1 : 0;
}

static int remove_file(const char *from, UNUSED const char *to)
{
    return remove(from) < 0 && errno != ENOENT ? -1 : 0;
}

/* Fails with ENOTDIR where a file or a link, which may lead anywhere, is in the way. */
static int make_parents(const char *root, const char *path)
{
    struct error ignored;
    if (folder_make(root, 0755, &ignored) < 0) {
        errno = errno == EEXIST ? ENOTDIR : errno;
        return -1;
    }
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *folder = xformat("%s/%.*s", root, (int)(slash - path), path);
        struct stat status;
        if (lstat(folder, &status) < 0) {
            if (with_access(make_folder, folder, folder) < 0)
                return -1;
        } else if (!S_ISDIR(status.st_mode)) {
            errno = ENOTDIR;
            return -1;
        }
    }
    return 0;
}

int user_file_set_aside(const struct tree *tree, const char *location, const char *path,
                        struct string_list *displaced, struct error *error)
{
    const char *prefix = tree->site->prefix;
    AUTO_FREE char *kept = xformat("%s/" KEPT_FOLDER, prefix);
    if (folder_make(kept, 0700, error) < 0)
        return -1;
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *root = number == 1
                                   ? xformat("%s/%s", kept, path_name(tree->link))
                                   : xformat("%s/%s.%u", kept, path_name(tree->link), number);
        AUTO_FREE char *to = xformat("%s/%s", root, path);
        struct stat status;
        int result = make_parents(root, path);
        if (result < 0 ? errno == ENOTDIR : lstat(to, &status) == 0)
            continue;
        if (result < 0 || with_access(rename, location, to) < 0)
            return errno == ENOENT ? 0 : error_errno(error, "cannot move %s", location);
        string_list_add(displaced, to + strlen(prefix) + 1);
        return 0;
    }
}

struct move {
    const struct tree *tree;
    const char *version;
    bool shares;
    struct string_list *displaced;
    struct error *error;
};

static int carry(const struct move *move, const char *path);

static int merge_folder(const struct move *move, const char *from, const char *path)
{
    AUTO(string_list) names = {0};
    int result = folder_list(from, &names, move->error) < 0 && errno != ENOENT ? -1 : 0;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *below = xformat("%s/%s", path, names.items[i]);
        result |= carry(move, below);
    }
    if (!move->shares)
        with_access(remove_file, from, from);
    return result;
}

static int put(const struct move *move, const char *path, const char *from, const char *to,
               bool is_folder)
{
    if (with_access(move->shares && !is_folder ? link : rename, from, to) < 0)
        return errno == ENOENT ? 0 : error_errno(move->error, "cannot move %s", from);
    AUTO_FREE char *target = forwarding_target(move->tree, path);
    if (move->shares && is_folder && symlink(target, from) < 0)
        return error_errno(move->error, "cannot make the link %s", from);
    return 0;
}

static int carry(const struct move *move, const char *path)
{
    const struct tree *tree = move->tree;
    AUTO_FREE char *from = xformat("%s/%s", move->version, path);
    AUTO_FREE char *to = xformat("%s/%s", tree->link, path);
    AUTO_FREE char *target = link_read(from);
    AUTO_FREE char *forwarding = forwarding_target(tree, path);
    const struct manifest_entry *shipped = manifest_find(&tree->written, path);
    struct stat file;
    struct stat other;
    task_still_working();
    if (lstat(from, &file) < 0)
        return 0;
    bool is_spare = target && strcmp(target, forwarding) == 0;
    if (!is_spare && make_parents(tree->link, path) == 0) {
        if (lstat(to, &other) < 0)
            return put(move, path, from, to, S_ISDIR(file.st_mode));
        if (S_ISDIR(file.st_mode) && S_ISDIR(other.st_mode))
            return merge_folder(move, from, path);
        /* Of two of the user's files with one path, the newer has it. */
        if (!shipped && !S_ISDIR(other.st_mode) && !is_same_file(&file, &other) &&
            file_stamp_of(&file).modified_ns > file_stamp_of(&other).modified_ns)
            return user_file_set_aside(tree, to, path, move->displaced, move->error) < 0
                       ? -1
                       : put(move, path, from, to, S_ISDIR(file.st_mode));
        is_spare =
            (is_same_file(&file, &other) && file.st_nlink > 1) ||
            (!move->shares && !S_ISDIR(file.st_mode) && file_is_like(tree, from, &file, shipped));
    }
    if (move->shares)
        return 0;
    if (!is_spare)
        return user_file_set_aside(tree, from, path, move->displaced, move->error);
    return with_access(remove_file, from, from) < 0
               ? error_errno(move->error, "cannot remove %s", from)
               : 0;
}

static int carry_all(const struct move *move, const struct user_files *files)
{
    int result = 0;
    for (size_t i = 0; i < files->theirs.count; i++)
        result |= carry(move, files->theirs.items[i]);
    return result;
}

void user_files_share(struct task_call *call, const struct tree *tree,
                      const struct user_files *files)
{
    AUTO(string_list) displaced = {0};
    struct error ignored;
    carry_all(&(struct move){tree, files->version, true, &displaced, &ignored}, files);
    if (call)
        user_files_report_displaced(call, tree, &displaced);
}

int user_files_move(const struct tree *tree, const struct user_files *files,
                    struct string_list *displaced, struct error *error)
{
    return carry_all(&(struct move){tree, files->version, false, displaced, error}, files);
}

void user_files_report_displaced(struct task_call *call, const struct tree *tree,
                                 const struct string_list *displaced)
{
    if (displaced->count == 1)
        task_change(call, NOTICE_FILE_KEPT,
                    "%s: a file that was written on the host gave way, and is at %s/%s",
                    tree->description, tree->site->prefix, displaced->items[0]);
    else if (displaced->count)
        task_change(call, NOTICE_FILE_KEPT,
                    "%s: %zu files that were written on the host gave way, and are in "
                    "%s/" KEPT_FOLDER ", such as %s",
                    tree->description, displaced->count, tree->site->prefix,
                    displaced->items[0] + strlen(KEPT_FOLDER "/"));
}
