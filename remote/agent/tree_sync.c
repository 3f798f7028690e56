/* Brings one tree to the version that the controller has: observe, receive, assemble, switch. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/files.h"
#include "common/frame.h"
#include "common/sync.h"
#include "common/units.h"
#include "prefix.h"
#include "tree.h"

/* Removes what is in the store beside the version in use. Leftovers harm nothing, so it cannot
 * fail. */
static void sweep(const struct tree *tree, bool keep_incoming)
{
    struct string_list names = {0};
    struct error ignored;
    char *current = link_read(tree->link);
    folder_list(tree->store, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (strcmp(name, "lock") == 0 || strcmp(name, "hashes") == 0 ||
            (keep_incoming && strcmp(name, "incoming") == 0) ||
            (current && strcmp(name, path_name(current)) == 0))
            continue;
        char *path = xformat("%s/%s", tree->store, name);
        tree_remove(path, &ignored);
        task_still_working();
        free(path);
    }
    free(current);
    string_list_release(&names);
}

static bool observe(struct tree *tree, const char *cache, bool verify)
{
    struct manifest known = {0};
    struct error ignored;
    struct stat status;
    if (!verify)
        manifest_cache_load(cache, &known);
    struct scan_options options = {&known, true, task_still_working};
    bool exists = stat(tree->link, &status) == 0 && S_ISDIR(status.st_mode) &&
                  manifest_scan(tree->link, &options, &tree->present, &ignored) == 0;
    manifest_release(&known);
    tree->present_files = files_by_digest(&tree->present, &tree->present_file_count);
    return exists;
}

static int fetch_manifest(struct tree *tree, struct error *error)
{
    struct buffer message = {0};
    uint8_t type;
    int result = -1;
    if (frame_write(STDOUT_FILENO, SYNC_ASK_MANIFEST, 0, "", 0) == 0 &&
        frame_read(STDIN_FILENO, PROTOCOL_MAX_MESSAGE, &type, &message) == 0) {
        struct wire_reader reader = wire_read(&message);
        result = manifest_decode(&reader, false, &tree->wanted);
    }
    buffer_release(&message);
    return result < 0 ? error_set(error, "the list of files did not arrive whole") : 0;
}

static int check_room(struct task_call *call, const struct tree *tree, uint64_t needed,
                      struct error *error)
{
    struct statvfs filesystem;
    if (statvfs(tree->store, &filesystem) < 0 || filesystem.f_blocks == 0)
        return 0;
    uint64_t available = (uint64_t)filesystem.f_bavail * filesystem.f_frsize;
    if (needed <= available)
        return 0;
    call->failure = TASK_NO_ROOM;
    return error_set(error, "%s is needed, and the filesystem of %s has %s free",
                     size_to_text(needed).text, call->site->prefix, size_to_text(available).text);
}

static int receive_all(const struct tree *tree, const struct want *wants, size_t count,
                       struct error *error)
{
    struct buffer message = {0};
    for (size_t i = 0; i < count; i++) {
        wire_put_u32(&message, wants[i].entry);
        wire_put_u64(&message, wants[i].offset);
    }
    int result = folder_make(tree->incoming, 0700, error);
    if (result == 0 && frame_write(STDOUT_FILENO, SYNC_WANTS, 0, message.data, message.size) < 0)
        result = error_errno(error, "cannot ask for files");
    buffer_release(&message);
    for (size_t i = 0; i < count && result == 0; i++)
        result = tree_receive(tree, &wants[i], STDIN_FILENO, error);
    return result;
}

static int switch_to_wanted(const struct tree *tree, const char *way_up, struct error *error)
{
    char *version = xformat("%s/version-XXXXXX", tree->store);
    char *folder = path_parent(tree->link);
    int result = mkdtemp(version) && chmod(version, 0755) == 0
                     ? tree_assemble(tree, version, error)
                     : error_errno(error, "cannot make a folder in %s", tree->store);
    struct stat status;
    if (result == 0 && lstat(tree->link, &status) == 0 && S_ISDIR(status.st_mode))
        result = tree_remove(tree->link, error); /* someone put a real folder in the link's place */
    if (result == 0)
        result = folder_make(folder, 0700, error);
    char *target = xformat("%sstore/%s/%s", way_up, path_name(tree->store), path_name(version));
    if (result == 0)
        result = link_replace(tree->link, target, error);
    sweep(tree, result < 0);
    free(target);
    free(folder);
    free(version);
    return result;
}

/* After the sweep, which changes the ctime of every file that had a second link. */
static void remember_hashes(struct tree *tree, const char *cache)
{
    for (size_t i = 0; i < tree->wanted.count; i++) {
        char *path = xformat("%s/%s", tree->link, tree->wanted.entries[i].path);
        struct stat status;
        if (lstat(path, &status) == 0)
            tree->wanted.entries[i].stamp = file_stamp_of(&status);
        free(path);
    }
    manifest_cache_store(cache, &tree->wanted);
}

static int update(struct task_call *call, struct tree *tree, const char *description, bool exists,
                  bool dry_run, struct error *error)
{
    if (fetch_manifest(tree, error) < 0)
        return -1;
    size_t count;
    struct want *wants = tree_wants(tree, &count);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += tree->wanted.entries[wants[i].entry].size - wants[i].offset;
    task_change(call, exists ? CHANGE_UPDATE : CHANGE_ADD, "%s (%zu file%s to send, %s)",
                description, count, plural(count), size_to_text(bytes).text);
    int result = check_room(call, tree, bytes, error);
    if (result == 0 && !dry_run)
        result = receive_all(tree, wants, count, error);
    free(wants);
    return result;
}

/*
 * Arguments: u8 dry run, u8 verify, a description, the store's name, the link's path under the
 * prefix (one or two levels), and the wanted digest. Input and output: see enum sync_message.
 */
int task_sync_tree(struct task_call *call, struct error *error)
{
    bool dry_run = wire_get_u8(&call->arguments);
    bool verify = wire_get_u8(&call->arguments);
    const char *description = wire_get_text(&call->arguments);
    static struct tree tree;
    tree.store = xformat("%s/store/%s", call->site->prefix, wire_get_text(&call->arguments));
    tree.incoming = xformat("%s/incoming", tree.store);
    const char *link = wire_get_text(&call->arguments);
    tree.link = xformat("%s/%s", call->site->prefix, link);
    struct digest wanted;
    wire_get_bytes(&call->arguments, &wanted, sizeof(wanted));

    /* Of hosts that share the prefix, the first does the work and the others find it done. */
    char *lock = xformat("%s/lock", tree.store);
    bool locked =
        dry_run || (folder_make(tree.store, 0700, error) == 0 && lock_wait(lock, error) == 0);
    free(lock);
    if (!locked)
        return -1;
    char *cache = xformat("%s/hashes", tree.store);
    bool exists = observe(&tree, cache, verify);
    struct digest present = manifest_digest(&tree.present);
    bool is_current = exists && digest_compare(&present, &wanted) == 0;
    if (!dry_run) {
        sweep(&tree, !is_current);
        manifest_cache_store(cache, &tree.present);
    }
    int result = is_current ? 0 : update(call, &tree, description, exists, dry_run, error);
    if (result == 0 && !is_current && !dry_run) {
        result = switch_to_wanted(&tree, strchr(link, '/') ? "../" : "", error);
        if (result == 0)
            remember_hashes(&tree, cache);
    }
    free(cache);
    if (result == 0)
        frame_write(STDOUT_FILENO, SYNC_CHANGES, 0, call->output.data, call->output.size);
    buffer_release(&call->output);
    return result;
}

/* Arguments: u8 dry run, and the artifacts to keep. Our own trees have a dot before their names. */
int task_prune_trees(struct task_call *call, struct error *error)
{
    bool dry_run = wire_get_u8(&call->arguments);
    struct string_list kept = {0};
    struct string_list stored = {0};
    wire_get_list(&call->arguments, &kept);
    char *store = xformat("%s/store", call->site->prefix);
    int result = folder_list(store, &stored, error) < 0 && errno != ENOENT ? -1 : 0;
    for (size_t i = 0; i < stored.count && result == 0; i++) {
        const char *name = stored.items[i];
        if (*name == '.' || string_list_contains(&kept, name))
            continue;
        task_change(call, CHANGE_REMOVE, "artifact %s", name);
        char *link = xformat("%s/artifacts/%s", call->site->prefix, name);
        char *versions = xformat("%s/%s", store, name);
        if (!dry_run && (tree_remove(link, error) < 0 || tree_remove(versions, error) < 0))
            result = -1;
        free(link);
        free(versions);
    }
    free(store);
    return result;
}
