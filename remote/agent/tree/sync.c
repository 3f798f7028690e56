/* Brings one tree to the version that the controller has: observe, receive, assemble, switch. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/files.h"
#include "common/frame.h"
#include "common/sync.h"
#include "common/text.h"
#include "common/units.h"
#include "lease.h"
#include "receiver.h"
#include "relay.h"
#include "retire.h"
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

/* Names what the switch to `wanted` takes away or puts aside. */
static void tree_plan_switch(struct task_call *call, const struct tree *tree)
{
    if (!tree->is_artifact)
        return;
    plan_removals(call, tree);
    plan_displacements(call, tree);
}

static int fetch_manifest(struct tree *tree, struct error *error)
{
    AUTO(buffer) message = {0};
    uint8_t type;
    int result = -1;
    if (frame_write(STDOUT_FILENO, SYNC_ASK_MANIFEST, 0, "", 0) == 0 &&
        frame_read(STDIN_FILENO, PROTOCOL_MAX_MESSAGE, &type, &message) == 0) {
        struct wire_reader reader = wire_read(&message);
        result = manifest_decode(&reader, false, &tree->wanted);
    }
    return result < 0 ? error_set(error, "the list of files did not arrive whole") : 0;
}

static int check_room(struct task_call *call, const struct tree *tree, uint64_t needed,
                      struct error *error)
{
    struct statvfs filesystem;
    /* In a dry run the store may not exist yet. */
    if ((statvfs(tree->store, &filesystem) < 0 && statvfs(call->site->prefix, &filesystem) < 0) ||
        filesystem.f_blocks == 0)
        return 0;
    uint64_t available = (uint64_t)filesystem.f_bavail * filesystem.f_frsize;
    if (needed <= available)
        return 0;
    call->failure = TASK_NO_ROOM;
    return error_set(error, "%s is needed, and the filesystem of %s has %s free",
                     size_to_text(needed).text, call->site->prefix, size_to_text(available).text);
}

/* Returns the new version's path, or NULL. */
static char *make_version(const struct tree *tree, struct error *error)
{
    AUTO_FREE char *assembly = xformat("%s/" ASSEMBLY_START "XXXXXX", tree->store);
    if (!mkdtemp(assembly) || chmod(assembly, 0755) < 0) {
        error_format_errno(error, "cannot make a folder in %s", tree->store);
        return NULL;
    }
    AUTO_FREE char *version = xformat("%s/" VERSION_START "%s", tree->store,
                                      path_name(assembly) + strlen(ASSEMBLY_START));
    if (tree_assemble(tree, assembly, error) < 0 || record_store(version, &tree->wanted, error) < 0)
        return NULL;
    if (rename(assembly, version) == 0)
        return TAKE(version);
    error_format_errno(error, "cannot make %s", version);
    return NULL;
}

static int switch_to_wanted(struct task_call *call, struct tree *tree, struct error *error)
{
    AUTO_FREE char *folder = path_parent(tree->link);
    AUTO_FREE char *version = make_version(tree, error);
    if (!version || folder_make(folder, 0700, error) < 0)
        return -1;
    AUTO_FREE char *target = xformat("%sstore/%s/%s", tree->is_artifact ? "../" : "",
                                     path_name(tree->store), path_name(version));
    /* A stop waits until the user's files are back in their places. */
    sigset_t stop;
    sigset_t before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    AUTO(user_files) files = {0};
    if (tree->current)
        user_files_find(tree, tree->current, &files);
    sigprocmask(SIG_BLOCK, &stop, &before);
    int result = tree_clear_link(call, tree, error);
    if (result == 0)
        result = link_replace(tree->link, target, error);
    if (result == 0) {
        relay_note_switch();
        free(tree->current);
        tree->current = TAKE(version);
        manifest_release(&tree->written);
        record_load(tree, tree->current, &tree->written);
        user_files_share(call, tree, &files);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

/* After the removals, which change the ctime of every file that had a second link. */
static void remember_hashes(struct tree *tree, const char *cache)
{
    for (size_t i = 0; i < tree->wanted.count; i++) {
        struct manifest_entry *entry = &tree->wanted.entries[i];
        const struct manifest_entry *seen = manifest_find(&tree->present, entry->path);
        AUTO_FREE char *path = xformat("%s/%s", tree->link, entry->path);
        struct stat status;
        if (lstat(path, &status) < 0)
            continue;
        struct file_stamp stamp = file_stamp_of(&status);
        bool was_edited = seen && seen->stamp.inode == stamp.inode &&
                          seen->stamp.modified_ns != stamp.modified_ns;
        if (!was_edited)
            entry->stamp = stamp;
    }
    manifest_cache_store(cache, &tree->wanted);
}

static int receive(struct task_call *call, const struct tree *tree, struct error *error)
{
    struct receiver receiver = {.tree = tree};
    receiver.wants = tree_wants(tree, !call->dry_run, &receiver.count);
    for (size_t i = 0; i < receiver.count; i++)
        receiver.left +=
            tree->wanted.entries[receiver.wants[i].entry].size - receiver.wants[i].offset;
    task_change(call, tree->current ? CHANGE_UPDATE : CHANGE_ADD, "%s (%zu file%s to send, %s)",
                tree->description, receiver.count, plural(receiver.count),
                size_to_text(receiver.left).text);
    tree_plan_switch(call, tree);
    int result = check_room(call, tree, receiver.left + tree_bytes_to_copy(tree), error);
    if (result == 0 && !call->dry_run)
        result = folder_make(tree->incoming, 0700, error) < 0 ? -1 : tree_gather(&receiver, error);
    free(receiver.wants);
    return result;
}

static bool has_digest(const struct manifest *manifest, const struct digest *digest)
{
    struct digest own = manifest_digest(manifest);
    return digest_compare(&own, digest) == 0;
}

static int replace(struct task_call *call, struct tree *tree, const char *cache,
                   struct error *error)
{
    if (fetch_manifest(tree, error) < 0 || receive(call, tree, error) < 0)
        return -1;
    AUTO_FREE char *replaced = xstrdup_optional(tree->current);
    if (!call->dry_run && switch_to_wanted(call, tree, error) < 0)
        return -1;
    tree_retire_versions(call, tree, replaced);
    if (!call->dry_run) {
        tree_sweep(tree, false);
        remember_hashes(tree, cache);
    }
    return 0;
}

static int bring_up_to_date(struct task_call *call, struct tree *tree,
                            const struct sync_request *request, struct error *error)
{
    AUTO_FREE char *cache = xformat("%s/hashes", tree->store);
    tree_read(tree);
    if (request->verify)
        manifest_release(&tree->hashes);
    tree_observe(tree);
    if (!call->dry_run) {
        if (records_complete(tree, error) < 0)
            return -1;
        tree_sweep(tree, true);
        manifest_cache_store(cache, &tree->present);
    }
    /* Retiring a version need not hash again what has just been hashed. */
    manifest_release(&tree->hashes);
    manifest_cache_load(cache, &tree->hashes);

    int result = 0;
    if (!tree->current || !has_digest(&tree->present, &request->digest)) {
        result = replace(call, tree, cache, error);
    } else {
        /* The user may have made the same change here and in the source. */
        if (!call->dry_run && !has_digest(&tree->written, &request->digest))
            result = record_store(tree->current, &tree->present, error);
        tree_retire_versions(call, tree, NULL);
    }
    /* What was received is kept for the next try, unless it is what fills the disk. */
    if (!call->dry_run)
        tree_sweep(tree, result < 0 && !error_is_lack_of_room(error));
    return result;
}

/* Of hosts that share the prefix, the first does the work and the others find it done. */
static int take_turn(struct task_call *call, struct tree *tree, const struct sync_request *request,
                     struct error *error)
{
    struct lease lease;
    AUTO_FREE char *path = xformat("%s/lock", tree->store);
    if (folder_make(tree->store, 0700, error) < 0 || lease_take(path, &lease, error) < 0)
        return -1;
    /* Listing its folder makes NFS forget where the link led before another host moved it. */
    AUTO(string_list) names = {0};
    AUTO_FREE char *folder = path_parent(tree->link);
    folder_list(folder, &names, error);
    int result = bring_up_to_date(call, tree, request, error);
    lease_release(&lease);
    return result;
}

int task_sync_tree(struct task_call *call, struct error *error)
{
    static struct tree tree;
    struct sync_request request = sync_request_get(&call->arguments);
    tree_open(call->site, request.store_name, &tree);
    tree.description = request.description;
    call->dry_run |= request.only_asks;

    if ((call->dry_run ? bring_up_to_date : take_turn)(call, &tree, &request, error) < 0)
        return -1;
    frame_write(STDOUT_FILENO, SYNC_CHANGES, 0, call->output.data, call->output.size);
    buffer_release(&call->output);
    char unneeded[4096];
    while (relay_is_serving() && read(STDIN_FILENO, unneeded, sizeof(unneeded)) > 0)
        continue;
    return 0;
}

int task_artifact_versions(struct task_call *call, UNUSED struct error *error)
{
    while (wire_more(&call->arguments)) {
        AUTO(tree) tree = {0};
        struct version_request request = version_request_get(&call->arguments);
        tree_open(call->site, request.artifact, &tree);
        tree_read(&tree);
        if (request.reads_files)
            tree_observe(&tree);
        struct digest digest = manifest_digest(request.reads_files ? &tree.present : &tree.written);
        wire_put_text(&call->output, tree.current ? digest_to_text(&digest).hex : "");
    }
    return 0;
}
