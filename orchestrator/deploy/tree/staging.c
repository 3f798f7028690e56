#include "staging.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"

bool staging_has(const struct staging *staging, const char *path)
{
    for (size_t i = 0; i < staging->count; i++)
        if (strcmp(staging->files[i].path, path) == 0)
            return true;
    return false;
}

void staging_add(struct staging *staging, const char *path, const char *origin)
{
    struct stat status;
    char *real = staging_has(staging, path) ? NULL : realpath(origin, NULL);
    if (real && stat(real, &status) == 0 && S_ISREG(status.st_mode))
        *APPEND(staging->files, staging->count) = (struct staged_file){xstrdup(path), real, false};
    else
        free(real);
}

void staging_add_link(struct staging *staging, const char *path, const char *target)
{
    if (!staging_has(staging, path))
        *APPEND(staging->files, staging->count) =
            (struct staged_file){xstrdup(path), xstrdup(target), true};
}

void staging_add_matching(struct staging *staging, const char *folder, const char *origin,
                          const char *pattern)
{
    AUTO(string_list) names = {0};
    struct error ignored;
    folder_list(origin, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        if (fnmatch(pattern, names.items[i], 0) != 0)
            continue;
        AUTO_FREE char *path = xformat("%s/%s", folder, names.items[i]);
        AUTO_FREE char *location = xformat("%s/%s", origin, names.items[i]);
        struct stat status;
        if (lstat(location, &status) == 0 && S_ISDIR(status.st_mode))
            staging_add_matching(staging, path, location, "*");
        else
            staging_add(staging, path, location);
    }
}

static void add_folders_above(const char *path, struct string_list *folders)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
        if (!string_list_contains(folders, folder))
            string_list_add(folders, folder);
    }
}

static int describe(const struct staged_file *file, const struct manifest *known,
                    struct manifest_entry *entry, struct error *error)
{
    struct stat status;
    entry->path = xstrdup(file->path);
    if (file->is_link) {
        entry->type = ENTRY_LINK;
        entry->mode = 0777;
        entry->target = xstrdup(file->origin);
        return 0;
    }
    if (stat(file->origin, &status) < 0)
        return error_errno(error, "cannot read %s", file->origin);
    entry->mode = status.st_mode & S_IXUSR ? 0755 : 0644;
    return manifest_scan_file(file->origin, &status, &(struct scan_options){.known = known}, entry,
                              error);
}

static int make_manifest(const struct staging *staging, const struct manifest *known,
                         struct manifest *manifest, struct error *error)
{
    AUTO(string_list) folders = {0};
    int result = 0;
    for (size_t i = 0; i < staging->count && result == 0; i++) {
        add_folders_above(staging->files[i].path, &folders);
        result =
            describe(&staging->files[i], known, APPEND(manifest->entries, manifest->count), error);
    }
    for (size_t i = 0; i < folders.count; i++)
        *APPEND(manifest->entries, manifest->count) =
            (struct manifest_entry){xstrdup(folders.items[i]), ENTRY_FOLDER, .mode = 0755};
    manifest_sort(manifest);
    return result;
}

static int make_link(const char *folder, const struct staged_file *file, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, file->path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *target = link_read(path);
    if (target && strcmp(target, file->origin) == 0)
        return 0;
    return folder_make(parent, 0700, error) < 0 ? -1 : link_replace(path, file->origin, error);
}

static int make_source(const struct staging *staging, const struct operation *operation,
                       struct source *source, struct error *error)
{
    AUTO(manifest) known = {0};
    source_cache_load(operation, source->store_name, "hashes", &known);
    AUTO_FREE char *cache = source_cache_folder(operation, source->store_name, error);
    if (!cache || make_manifest(staging, &known, &source->manifest, error) < 0)
        return -1;
    struct digest earlier = manifest_digest(&known);
    source->digest = manifest_digest(&source->manifest);
    source->folder = xformat("%s/links", cache);
    if (digest_compare(&earlier, &source->digest) != 0 && tree_remove(source->folder, error) < 0)
        return -1;
    for (size_t i = 0; i < staging->count; i++)
        if (make_link(source->folder, &staging->files[i], error) < 0)
            return -1;
    AUTO_FREE char *hashes = xformat("%s/hashes", cache);
    manifest_cache_store(hashes, &source->manifest);
    return 0;
}

void staging_release(struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++) {
        free(staging->files[i].path);
        free(staging->files[i].origin);
    }
    free(staging->files);
    *staging = (struct staging){0};
}

int staging_finish(struct staging *staging, const struct operation *operation, const char *name,
                   const char *description, struct source *source, struct error *error)
{
    source_name_own(source, name, description);
    int result = make_source(staging, operation, source, error);
    staging_release(staging);
    return result;
}
