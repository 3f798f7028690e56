#include "retire.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../job/running.h"
#include "../support/files.h"
#include "common/files.h"
#include "common/text.h"

enum {
    MAX_NAMED = 100
};

/* One that was started by hand has no record, but its working folder shows. */
static char *find_process_in(const char *folder)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    AUTO(string_list) processes = names_in("/proc");
    for (size_t i = 0; i < processes.count && real; i++) {
        AUTO_FREE char *path = xformat("/proc/%s/cwd", processes.items[i]);
        AUTO_FREE char *cwd = link_read(path);
        if (cwd && !text_ends_with(cwd, " (deleted)") &&
            (strcmp(cwd, real) == 0 || text_starts_with_folder(cwd, real)))
            return xformat("process %s", processes.items[i]);
    }
    return NULL;
}

char *tree_find_user(const struct tree *tree, const char *folder)
{
    AUTO(running_jobs) jobs = {0};
    struct error ignored;
    if (running_jobs_list(tree->site, RUNNING_UNDER_PREFIX, &jobs, &ignored) < 0)
        return xstrdup("an unknown job");
    return jobs.count ? xformat("job %s", jobs.items[0].id) : find_process_in(folder);
}

/* A plain folder becomes a version in which we wrote nothing, so its files follow the link. */
static int adopt_folder(const struct tree *tree, struct error *error)
{
    AUTO_FREE char *version = xformat("%s/" VERSION_START "XXXXXX", tree->store);
    if (!mkdtemp(version))
        return error_errno(error, "cannot make a folder in %s", tree->store);
    if (record_store(version, &(struct manifest){0}, error) < 0)
        return -1;
    if (rename(tree->link, version) < 0)
        return error_errno(error, "cannot move %s, which is in our link's place", tree->link);
    return 0;
}

int tree_clear_link(struct task_call *call, const struct tree *tree, struct error *error)
{
    struct stat status;
    if (tree->linked_ns || lstat(tree->link, &status) < 0)
        return 0;
    if (S_ISDIR(status.st_mode))
        return adopt_folder(tree, error);
    AUTO(string_list) displaced = {0};
    int result = user_file_set_aside(tree, tree->link, path_name(tree->link), &displaced, error);
    user_files_report_displaced(call, tree, &displaced);
    return result;
}

/* Never a folder with what it holds: something may have been written there since we looked. */
static int remove_one(const char *path, struct error *error)
{
    if (remove(path) < 0 && errno == EACCES) {
        AUTO_FREE char *folder = path_parent(path);
        chmod(folder, S_IRWXU);
        if (remove(path) < 0 && errno != ENOENT && errno != ENOTEMPTY)
            return error_errno(error, "cannot remove %s", path);
    }
    return 0;
}

static int remove_version(const struct tree *tree, const struct user_files *files,
                          struct string_list *displaced, struct error *error)
{
    int result = user_files_move(tree, files, displaced, error);
    for (size_t i = 0; i < files->ours.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s", files->version, files->ours.items[i]);
        result |= remove_one(path, error);
        task_still_working();
    }
    if (result < 0)
        return -1;
    if (rmdir(files->version) < 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s", files->version);
    AUTO_FREE char *record = record_path(files->version);
    return remove_one(record, error);
}

void tree_retire_versions(struct task_call *call, const struct tree *tree, const char *replaced)
{
    AUTO(string_list) versions = {0};
    AUTO(string_list) displaced = {0};
    AUTO_FREE char *last_user = NULL;
    tree_list_retired(tree, &versions);
    if (call->dry_run && replaced)
        string_list_add(&versions, replaced);
    size_t removed = 0;
    for (size_t i = 0; i < versions.count; i++) {
        const char *version = versions.items[i];
        AUTO(user_files) files = {0};
        struct error error;
        /* A job counts for every version, and finding one on another host is slow. */
        bool is_known = last_user && text_starts_with(last_user, "job");
        char *user = is_known ? TAKE(last_user) : tree_find_user(tree, version);
        if (user) {
            free(last_user);
            last_user = user;
        }
        removed += !user && tree->linked_ns && !(replaced && strcmp(version, replaced) == 0);
        if (call->dry_run)
            continue;
        if (user) {
            user_files_find(tree, version, &files);
            user_files_share(call, tree, &files);
            continue;
        }
        user_files_find_exactly(tree, version, &files);
        if (remove_version(tree, &files, &displaced, &error) < 0)
            task_change(call, NOTICE_FILE_KEPT, "%s: an old version stays in %s: %s",
                        tree->description, version, error.text);
    }
    if (removed)
        task_change(call, CHANGE_REMOVE, "%s: what we wrote in its old versions",
                    tree->description);
    if (last_user)
        task_change(call, NOTICE_IN_USE, "%s: the old version stays while %s runs",
                    tree->description, last_user);
    user_files_report_displaced(call, tree, &displaced);
}

void tree_share_retired(struct tree *tree)
{
    AUTO(string_list) versions = {0};
    /* Before the tree is read, this lists the current version too. */
    tree_list_retired(tree, &versions);
    if (versions.count < 2)
        return;
    string_list_release(&versions);
    tree_read(tree);
    tree_list_retired(tree, &versions);
    for (size_t i = 0; i < versions.count && tree->current; i++) {
        AUTO(user_files) files = {0};
        user_files_find(tree, versions.items[i], &files);
        user_files_share(NULL, tree, &files);
    }
}

/* A job that writes to `..` from a version writes to the store. */
static bool is_our_name(const char *name)
{
    return strcmp(name, "lock") == 0 || strcmp(name, "incoming") == 0 ||
           strcmp(name, "hashes") == 0 || text_starts_with(name, ASSEMBLY_START) ||
           text_starts_with(name, VERSION_START) || text_starts_with(name, RECORD_START) ||
           (text_starts_with(name, "hashes.") && text_ends_with(name, ".tmp"));
}

static bool is_leftover(const char *path, bool keep_incoming)
{
    const char *name = path_name(path);
    if (text_starts_with(name, RECORD_START)) {
        AUTO_FREE char *version =
            xformat("%.*s%s", (int)(name - path), path, name + strlen(RECORD_START));
        return access(version, F_OK) < 0 && errno == ENOENT;
    }
    return text_starts_with(name, ASSEMBLY_START) ||
           (is_our_name(name) && text_ends_with(name, ".tmp")) ||
           (!keep_incoming && strcmp(name, "incoming") == 0);
}

void tree_sweep(const struct tree *tree, bool keep_incoming)
{
    AUTO(string_list) names = {0};
    struct error ignored;
    folder_list(tree->store, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s", tree->store, names.items[i]);
        if (is_leftover(path, keep_incoming))
            tree_remove_slowly(path, task_still_working, &ignored);
    }
}

/* Appends the user's files in the store, as paths from the prefix. Returns whether we have any. */
static bool list_store_entries(const struct tree *tree, struct string_list *theirs)
{
    AUTO(string_list) names = {0};
    struct error ignored;
    const char *store = tree->store + strlen(tree->site->prefix) + 1;
    bool has_ours = false;
    if (folder_list(tree->store, &names, &ignored) < 0 && errno != ENOENT)
        string_list_add(theirs, store);
    for (size_t i = 0; i < names.count; i++) {
        has_ours |= is_our_name(names.items[i]);
        if (!is_our_name(names.items[i]) && !text_starts_with(names.items[i], ".nfs"))
            string_list_addf(theirs, "%s/%s", store, names.items[i]);
    }
    return has_ours;
}

bool tree_is_stored(const struct tree *tree)
{
    AUTO(string_list) theirs = {0};
    return list_store_entries(tree, &theirs);
}

int tree_take_down(struct tree *tree, bool dry_run, struct string_list *kept, struct error *error)
{
    AUTO(string_list) versions = {0};
    struct error ignored;
    /* A full disk may have no room for them, and `hashes` still serves. */
    if (!dry_run)
        records_complete(tree, &ignored);
    if (!dry_run && tree->linked_ns && unlink(tree->link) < 0 && errno != ENOENT && errno != EISDIR)
        return error_errno(error, "cannot remove %s", tree->link);
    free(TAKE(tree->current));
    manifest_release(&tree->written);
    tree_list_retired(tree, &versions);
    for (size_t i = 0; i < versions.count; i++) {
        AUTO(user_files) files = {0};
        user_files_find_exactly(tree, versions.items[i], &files);
        for (size_t j = 0; j < files.theirs.count && j < MAX_NAMED; j++)
            string_list_addf(kept, "%s/%s", tree->link_name, files.theirs.items[j]);
        if (!dry_run && remove_version(tree, &files, kept, error) < 0)
            return -1;
    }
    if (list_store_entries(tree, kept) && !dry_run) {
        AUTO_FREE char *hashes = xformat("%s/hashes", tree->store);
        AUTO_FREE char *lock = xformat("%s/lock", tree->store);
        tree_sweep(tree, false);
        unlink(hashes);
        unlink(lock);
    }
    if (!dry_run)
        rmdir(tree->store);
    return 0;
}
