#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/manifest.h"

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
    int result = folder_list(location, &names, scan->error);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        AUTO_FREE char *child_location = xformat("%s/%s", location, names.items[i]);
        AUTO_FREE char *child_path = xformat("%s%s%s", path, *path ? "/" : "", names.items[i]);
        struct stat status;
        if (lstat(child_location, &status) < 0)
            result = error_errno(scan->error, "cannot read %s", child_location);
        else if (!scan->options->skips ||
                 !scan->options->skips(scan->options->context, child_path, &status))
            result = scan_entry(scan, child_location, child_path, &status);
    }
    return result;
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
