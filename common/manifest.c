#include "common/manifest.h"

#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/protocol.h"

static const char cache_heading[] = "nccl-orchestrate hashes 1";

static int compare_path_to_entry(const void *path, const void *entry)
{
    return strcmp(path, ((const struct manifest_entry *)entry)->path);
}

const struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path)
{
    if (!manifest || !manifest->count)
        return NULL;
    return bsearch(path, manifest->entries, manifest->count, sizeof(*manifest->entries),
                   compare_path_to_entry);
}

void manifest_encode(const struct manifest *manifest, bool with_stamps, struct buffer *out)
{
    for (size_t i = 0; i < manifest->count; i++) {
        const struct manifest_entry *entry = &manifest->entries[i];
        wire_put_text(out, entry->path);
        wire_put_u8(out, (uint8_t)entry->type);
        wire_put_u32(out, entry->mode);
        if (entry->type == ENTRY_LINK)
            wire_put_text(out, entry->target);
        if (entry->type != ENTRY_FILE)
            continue;
        wire_put_u64(out, entry->size);
        buffer_append(out, &entry->digest, sizeof(entry->digest));
        if (with_stamps) {
            wire_put_u64(out, entry->stamp.inode);
            wire_put_u64(out, entry->stamp.modified_ns);
            wire_put_u64(out, entry->stamp.changed_ns);
        }
    }
}

struct digest manifest_digest(const struct manifest *manifest)
{
    AUTO(buffer) encoded = {0};
    manifest_encode(manifest, false, &encoded);
    return sha256_of(buffer_text(&encoded), encoded.size);
}

/* A new path sorts last, has a plain name, and lies in the root or in a listed folder. */
static bool may_follow(const struct manifest *manifest, const char *path)
{
    const char *name = path_name(path);
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return false;
    if (manifest->count && strcmp(manifest->entries[manifest->count - 1].path, path) >= 0)
        return false;
    if (name == path)
        return true;
    AUTO_FREE char *parent_path = xstrndup(path, (size_t)(name - path) - 1);
    const struct manifest_entry *parent = manifest_find(manifest, parent_path);
    return parent && parent->type == ENTRY_FOLDER;
}

int manifest_decode(struct wire_reader *reader, bool with_stamps, struct manifest *manifest)
{
    while (wire_more(reader)) {
        const char *path = wire_get_text(reader);
        uint8_t type = wire_get_u8(reader);
        if (type > ENTRY_SPECIAL || !may_follow(manifest, path)) {
            reader->failed = true;
            break;
        }
        struct manifest_entry *entry = APPEND(manifest->entries, manifest->count);
        entry->path = xstrdup(path);
        entry->type = type;
        entry->mode = wire_get_u32(reader) & 0777;
        if (type == ENTRY_LINK)
            entry->target = xstrdup(wire_get_text(reader));
        if (type != ENTRY_FILE)
            continue;
        entry->size = wire_get_u64(reader);
        wire_get_bytes(reader, &entry->digest, sizeof(entry->digest));
        if (with_stamps) {
            entry->stamp.inode = wire_get_u64(reader);
            entry->stamp.modified_ns = wire_get_u64(reader);
            entry->stamp.changed_ns = wire_get_u64(reader);
        }
    }
    if (reader->failed)
        manifest_release(manifest);
    return reader->failed ? -1 : 0;
}

void manifest_cache_load(const char *path, struct manifest *manifest)
{
    AUTO(buffer) contents = {0};
    struct error ignored;
    if (file_read(path, PROTOCOL_MAX_MESSAGE, &contents, &ignored) == 0) {
        struct wire_reader reader = wire_read(&contents);
        if (strcmp(wire_get_text(&reader), cache_heading) == 0)
            manifest_decode(&reader, true, manifest);
    }
}

void manifest_cache_store(const char *path, const struct manifest *manifest)
{
    AUTO(buffer) wanted = {0};
    AUTO(buffer) present = {0};
    struct error ignored;
    wire_put_text(&wanted, cache_heading);
    manifest_encode(manifest, true, &wanted);
    if (file_read(path, wanted.size, &present, &ignored) < 0 || !buffer_equal(&present, &wanted))
        file_replace(path, wanted.data, wanted.size, 0600, &ignored);
}

void manifest_release(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++) {
        free(manifest->entries[i].path);
        free(manifest->entries[i].target);
    }
    free(manifest->entries);
    *manifest = (struct manifest){0};
}

struct scan {
    const struct scan_options *options;
    struct manifest *manifest;
    struct error *error;
};

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

struct file_stamp file_stamp_of(const struct stat *status)
{
    return (struct file_stamp){status->st_ino, nanoseconds(status->st_mtim),
                               nanoseconds(status->st_ctim)};
}

int manifest_scan_file(const char *location, const struct stat *status,
                       const struct scan_options *options, struct manifest_entry *entry,
                       struct error *error)
{
    entry->type = ENTRY_FILE;
    entry->size = (uint64_t)status->st_size;
    entry->stamp = file_stamp_of(status);
    const struct manifest_entry *known = manifest_find(options->known, entry->path);
    if (known && known->type == ENTRY_FILE && known->size == entry->size &&
        memcmp(&known->stamp, &entry->stamp, sizeof(entry->stamp)) == 0) {
        entry->digest = known->digest;
        return 0;
    }
    return sha256_of_file(location, options->progress, &entry->digest, error);
}

static int scan_folder(struct scan *scan, const char *location, const char *path);

static int scan_entry(struct scan *scan, const char *location, const char *path,
                      const struct stat *status)
{
    size_t index = scan->manifest->count;
    struct manifest_entry *entry = APPEND(scan->manifest->entries, scan->manifest->count);
    entry->path = xstrdup(path);
    entry->mode = status->st_mode & 0777;
    entry->type = ENTRY_SPECIAL;
    int result = 0;
    if (S_ISREG(status->st_mode)) {
        result = manifest_scan_file(location, status, scan->options, entry, scan->error);
    } else if (S_ISDIR(status->st_mode)) {
        entry->type = ENTRY_FOLDER;
        result = scan_folder(scan, location, path);
    } else if (S_ISLNK(status->st_mode)) {
        entry->type = ENTRY_LINK;
        entry->mode = 0777;
        entry->target = link_read(location);
        if (!entry->target)
            result = error_errno(scan->error, "cannot read the link %s", location);
    }
    if (result < 0)
        scan->manifest->entries[index].type = ENTRY_SPECIAL;
    if (scan->options->progress)
        scan->options->progress();
    return scan->options->tolerate_unreadable ? 0 : result;
}

static int scan_folder(struct scan *scan, const char *location, const char *path)
{
    AUTO(string_list) names = {0};
    if (folder_list(location, &names, scan->error) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child_location = xformat("%s/%s", location, names.items[i]);
        AUTO_FREE char *child_path = xformat("%s%s%s", path, *path ? "/" : "", names.items[i]);
        struct stat status;
        if (lstat(child_location, &status) < 0)
            return error_errno(scan->error, "cannot read %s", child_location);
        bool is_skipped = scan->options->skips &&
                          scan->options->skips(scan->options->context, child_path, &status);
        if (!is_skipped && scan_entry(scan, child_location, child_path, &status) < 0)
            return -1;
    }
    return 0;
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct manifest_entry *)left)->path,
                  ((const struct manifest_entry *)right)->path);
}

void manifest_sort(struct manifest *manifest)
{
    if (manifest->count)
        qsort(manifest->entries, manifest->count, sizeof(*manifest->entries), compare_entries);
}

int manifest_scan(const char *root, const struct scan_options *options, struct manifest *manifest,
                  struct error *error)
{
    struct scan scan = {options, manifest, error};
    struct stat status;
    if (stat(root, &status) < 0)
        return error_errno(error, "cannot read %s", root);
    int result = S_ISDIR(status.st_mode) ? scan_folder(&scan, root, "")
                                         : scan_entry(&scan, root, path_name(root), &status);
    if (result < 0)
        manifest_release(manifest);
    else
        manifest_sort(manifest);
    return result;
}
