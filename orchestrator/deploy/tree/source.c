/* Reading an artifact on the controller, and what is cached of it between deploys. */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/console.h"
#include "common/files.h"
#include "common/text.h"
#include "exclude.h"
#include "tree.h"

char *source_cache_path(const struct operation *operation, const char *store_name, const char *file)
{
    AUTO_FREE char *name = xformat("cache/%s/%s", store_name, file);
    return state_path(operation->state, name);
}

char *source_cache_folder(const struct operation *operation, const char *store_name,
                          struct error *error)
{
    AUTO_FREE char *name = xformat("cache/%s", store_name);
    return state_writable_folder(operation->state, name, error);
}

void source_cache_load(const struct operation *operation, const char *store_name, const char *file,
                       struct manifest *known)
{
    AUTO_FREE char *path = source_cache_path(operation, store_name, file);
    if (!operation->verify)
        manifest_cache_load(path, known);
}

void source_cache_keep_only(const struct operation *operation,
                            const struct string_list *store_names)
{
    AUTO(string_list) names = {0};
    struct error ignored;
    AUTO_FREE char *cache = state_path(operation->state, "cache");
    folder_list(cache, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s", cache, names.items[i]);
        if (!string_list_contains(store_names, names.items[i]))
            tree_remove(path, &ignored);
    }
}

/* By its name, so that a data file that happens to look like a tar is left alone. */
static bool is_tar_archive(const char *path)
{
    static const char *const endings[] = {".tar",     ".tar.gz", ".tgz", ".tar.xz",  ".txz",
                                          ".tar.bz2", ".tbz2",   ".tbz", ".tar.zst", ".tzst"};
    size_t size = strlen(path);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (size > strlen(endings[i]) &&
            strcasecmp(path + size - strlen(endings[i]), endings[i]) == 0)
            return true;
    return false;
}

static const char *cause_of(struct archive *archive)
{
    const char *cause = archive_error_string(archive);
    return cause ? cause : "it is damaged";
}

static int unpack_entries(struct archive *reader, struct archive *writer, struct error *error)
{
    struct archive_entry *entry;
    int status;
    /* A warning here is about a name's character set; the name's bytes are kept. */
    while ((status = archive_read_next_header(reader, &entry)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN) {
        const char *name = archive_entry_pathname(entry);
        mode_t type = archive_entry_filetype(entry);
        if (!name)
            return error_set(error, "an entry has no readable name");
        if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK &&
            !archive_entry_hardlink(entry))
            return error_set(error, "%s is a device or a pipe", name);
        archive_entry_set_perm(entry, archive_entry_perm(entry) & 0777);
        if (archive_read_extract2(reader, entry, writer) != ARCHIVE_OK)
            return error_set(error, "%s: %s", name, cause_of(reader));
    }
    if (status != ARCHIVE_EOF)
        return error_set(error, "%s", cause_of(reader));
    return archive_write_close(writer) == ARCHIVE_OK ? 0 : error_set(error, "%s", cause_of(writer));
}

/* Unpacks into the empty `folder`, and never outside it. It changes directory: call it alone. */
static int unpack_archive(const char *path, const char *folder, struct error *error)
{
    struct archive *reader = archive_read_new();
    struct archive *writer = archive_write_disk_new();
    archive_read_support_filter_all(reader);
    archive_read_support_format_tar(reader);
    archive_write_disk_set_options(writer, ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_SECURE_NODOTDOT |
                                               ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                                               ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
    int back = open(".", O_PATH | O_CLOEXEC);
    int result;
    if (archive_read_open_filename(reader, path, 1 << 16) != ARCHIVE_OK)
        result = error_set(error, "%s", cause_of(reader));
    else if (chdir(folder) < 0)
        result = error_errno(error, "cannot enter %s", folder);
    else
        result = unpack_entries(reader, writer, error);
    archive_read_free(reader);
    archive_write_free(writer);
    if (back >= 0 && fchdir(back) < 0 && result == 0)
        result = error_errno(error, "cannot return to the working directory");
    if (back >= 0)
        close(back);
    return result < 0 ? error_set(error, "cannot unpack %s: %s", path, error->text) : 0;
}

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
    const char *name = path_name(path);
    /* Times are not kept, so Python would rewrite each of these, and the next deploy undo that. */
    bool is_cache = is_folder && strcmp(name, "__pycache__") == 0;
    bool by_default =
        is_private_name(name) || is_cache || (is_folder && is_state_folder(filter, path, status));
    return is_excluded(&filter->artifact->exclude, path, is_folder, by_default);
}

/* What git and Finder leave in a bare mount point. */
static bool is_placeholder(const char *path)
{
    const char *name = path_name(path);
    return strcmp(name, ".gitkeep") == 0 || strcmp(name, ".gitignore") == 0 ||
           strcmp(name, ".DS_Store") == 0;
}

/* Mirroring an empty source, as an unmounted share is, would empty every host. */
static int refuse_empty(const struct artifact *artifact, const struct manifest *manifest,
                        struct error *error)
{
    for (size_t i = 0; i < manifest->count; i++)
        if (manifest->entries[i].type != ENTRY_FOLDER && !is_placeholder(manifest->entries[i].path))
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
