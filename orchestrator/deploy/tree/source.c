#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/files.h"
#include "common/text.h"
#include "exclude.h"
#include "tree.h"
#include "unpack.h"

enum {
    MAX_LINKS = 40
};

static void show_progress(void)
{
    console_phase_update("hashing");
}

void source_name_own(struct source *source, const char *name, const char *description)
{
    source->description = xstrdup(description);
    source->store_name = xformat(".%s", name);
    source->link = xstrdup(name);
}

int source_scan(const char *root, const struct scan_options *options, struct source *source,
                struct error *error)
{
    if (manifest_scan(root, options, &source->manifest, error) < 0)
        return -1;
    for (size_t i = 0; i < source->manifest.count; i++)
        if (source->manifest.entries[i].type == ENTRY_SPECIAL)
            return error_set(error,
                             "%s/%s is a socket, pipe or device; only files, folders and "
                             "links can be sent",
                             root, source->manifest.entries[i].path);
    source->digest = manifest_digest(&source->manifest);
    return 0;
}

/* What decides which of an artifact's files are sent. */
struct filter {
    const struct operation *operation;
    const struct artifact *artifact;
    const char *root;
};

/* This cluster's or another's: each holds keys. */
static bool is_state_folder(const struct filter *filter, const char *path,
                            const struct stat *status)
{
    AUTO_FREE char *own = state_path(filter->operation->state, ".");
    AUTO_FREE char *record = xformat("%s/%s/cluster.json", filter->root, path);
    AUTO_FREE char *key = xformat("%s/%s/peer_key", filter->root, path);
    struct stat ours;
    return (stat(own, &ours) == 0 && ours.st_dev == status->st_dev &&
            ours.st_ino == status->st_ino) ||
           (access(record, F_OK) == 0 && access(key, F_OK) == 0);
}

static bool stays_behind(const void *context, const char *path, const struct stat *status)
{
    const struct filter *filter = context;
    bool is_folder = S_ISDIR(status->st_mode);
    bool by_default =
        is_private_name(path_name(path)) || (is_folder && is_state_folder(filter, path, status));
    return is_excluded(&filter->artifact->exclude, path, is_folder, by_default);
}

/* Mirroring an empty source, as an unmounted share is, would empty every host. */
static int refuse_empty(const struct artifact *artifact, const struct manifest *manifest,
                        struct error *error)
{
    for (size_t i = 0; i < manifest->count; i++)
        if (manifest->entries[i].type != ENTRY_FOLDER)
            return 0;
    return error_set(error,
                     "%s has no file to send; mount or fill it, correct `source`%s, or remove the "
                     "section to take the artifact off the hosts",
                     artifact->source, artifact->exclude.count ? " or `exclude`" : "");
}

static int scan(const struct filter *filter, const struct manifest *known, struct source *source,
                struct error *error)
{
    struct scan_options options = {known, false, show_progress, stays_behind, filter};
    if (source_scan(filter->root, &options, source, error) < 0)
        return -1;
    return refuse_empty(filter->artifact, &source->manifest, error);
}

/* The unpacked tree is kept, with a note of which archive it came from and what it then held. */
static int scan_archive(struct filter filter, const struct stat *status, const char *cache,
                        const struct manifest *known, struct source *source, struct error *error)
{
    const char *path = filter.artifact->source;
    struct file_stamp stamp = file_stamp_of(status);
    AUTO_FREE char *origin = xformat("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " ", path, stamp.inode,
                                     stamp.modified_ns, stamp.changed_ns);
    AUTO_FREE char *note_path = xformat("%s/origin", cache);
    filter.root = source->folder = xformat("%s/unpacked", cache);
    AUTO(buffer) note = {0};
    if (known->count && file_read(note_path, 65536, &note, error) == 0 &&
        text_starts_with(buffer_text(&note), origin) && scan(&filter, known, source, error) == 0 &&
        strcmp(note.data + strlen(origin), digest_to_text(&source->digest).hex) == 0)
        return 0;
    manifest_release(&source->manifest);
    console_phase_update("unpacking");
    if (tree_remove(source->folder, error) < 0 || folder_make(source->folder, 0700, error) < 0 ||
        unpack_archive(path, source->folder, error) < 0 || scan(&filter, NULL, source, error) < 0)
        return -1;
    AUTO_FREE char *new_note = xformat("%s%s", origin, digest_to_text(&source->digest).hex);
    return file_replace(note_path, new_note, strlen(new_note), 0600, error);
}

bool source_is_unpacked(const struct artifact *artifact)
{
    struct stat status;
    return !artifact->stays_packed && is_tar_archive(artifact->source) &&
           stat(artifact->source, &status) == 0 && S_ISREG(status.st_mode);
}

static int scan_artifact(const struct operation *operation, const struct artifact *artifact,
                         struct source *source, struct error *error)
{
    struct stat status;
    if (stat(artifact->source, &status) < 0) {
        error_format_errno(error, "cannot read %s", artifact->source);
        return error_set(
            error, "%s; correct `source` (a relative path starts at the cluster file's folder)",
            error->text);
    }
    AUTO_FREE char *cache = source_cache_folder(operation, artifact->name, error);
    if (!cache)
        return -1;
    AUTO_FREE char *hashes = xformat("%s/hashes", cache);
    AUTO(manifest) known = {0};
    source_cache_load(operation, artifact->name, "hashes", &known);
    struct filter filter = {operation, artifact, artifact->source};
    int result;
    if (source_is_unpacked(artifact)) {
        result = scan_archive(filter, &status, cache, &known, source, error);
    } else {
        source->folder =
            S_ISDIR(status.st_mode) ? xstrdup(artifact->source) : path_parent(artifact->source);
        result = scan(&filter, &known, source, error);
    }
    if (result == 0)
        manifest_cache_store(hashes, &source->manifest);
    return result;
}

int source_from_artifact(const struct operation *operation, const struct artifact *artifact,
                         struct source *source, struct error *error)
{
    source->description = xformat("artifact %s", artifact->name);
    source->store_name = xstrdup(artifact->name);
    source->link = xformat("artifacts/%s", artifact->name);
    if (scan_artifact(operation, artifact, source, error) == 0)
        return 0;
    return error_set(error, "%s:%d: artifact %s: %s", operation->cluster->path, artifact->line,
                     artifact->name, error->text);
}

int source_digest_as_given(const struct operation *operation, const struct artifact *artifact,
                           struct digest *digest, struct error *error)
{
    const char *file = source_is_unpacked(artifact) ? "archive-hash" : "hashes";
    AUTO_FREE char *cache = source_cache_folder(operation, artifact->name, error);
    if (!cache)
        return -1;
    AUTO_FREE char *hashes = xformat("%s/%s", cache, file);
    AUTO(manifest) known = {0};
    AUTO(manifest) present = {0};
    source_cache_load(operation, artifact->name, file, &known);
    struct filter filter = {operation, artifact, artifact->source};
    struct scan_options options = {&known, .skips = stays_behind, .context = &filter};
    if (manifest_scan(artifact->source, &options, &present, error) < 0 ||
        refuse_empty(artifact, &present, error) < 0)
        return -1;
    manifest_cache_store(hashes, &present);
    *digest = manifest_digest(&present);
    if (source_is_unpacked(artifact) && artifact->exclude.count) {
        AUTO(buffer) both = {0};
        buffer_append(&both, digest, sizeof(*digest));
        wire_put_list(&both, &artifact->exclude);
        *digest = sha256_of(both.data, both.size);
    }
    return 0;
}

/* Moves `at`, which is "" at the root and else starts with a slash, along `path`. */
static bool follow(const struct manifest *tree, char **at, const char *path, unsigned *links)
{
    AUTO(string_list) steps = {0};
    text_split(path, "/", &steps);
    bool is_inside = *path != '/';
    for (size_t i = 0; i < steps.count && is_inside; i++) {
        AUTO_FREE char *next = xformat("%s/%s", *at, steps.items[i]);
        const struct manifest_entry *entry = manifest_find(tree, next + 1);
        char *slash = strrchr(*at, '/');
        if (entry && entry->type == ENTRY_LINK) {
            is_inside = ++*links <= MAX_LINKS && follow(tree, at, entry->target, links);
        } else if (entry) {
            free(*at);
            *at = xstrdup(next);
        } else if (slash && strcmp(steps.items[i], "..") == 0) {
            *slash = '\0';
        } else {
            is_inside = strcmp(steps.items[i], ".") == 0;
        }
    }
    return is_inside;
}

/* By the manifest, as a host will see it: on the controller, a staged tree is all links. */
bool source_has_file(const struct source *source, const char *path)
{
    AUTO_FREE char *at = xstrdup("");
    unsigned links = 0;
    const struct manifest_entry *entry = follow(&source->manifest, &at, path, &links) && *at
                                             ? manifest_find(&source->manifest, at + 1)
                                             : NULL;
    return entry && entry->type == ENTRY_FILE;
}

void source_release(struct source *source)
{
    free(source->description);
    free(source->store_name);
    free(source->link);
    free(source->folder);
    manifest_release(&source->manifest);
    *source = (struct source){0};
}
