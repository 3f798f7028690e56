/* A tree's versions, and the record of what we wrote in each. */
#include <string.h>
#include <unistd.h>

#include "../support/files.h"
#include "common/files.h"
#include "common/text.h"
#include "tree.h"

void tree_open(const struct site *site, const char *store_name, struct tree *tree)
{
    tree->site = site;
    tree->is_artifact = *store_name != '.';
    tree->store = xformat("%s/store/%s", site->prefix, store_name);
    tree->incoming = xformat("%s/incoming", tree->store);
    tree->link = tree->is_artifact ? xformat("%s/artifacts/%s", site->prefix, store_name)
                                   : xformat("%s/%s", site->prefix, store_name + 1);
    tree->description = tree->link_name = tree->link + strlen(site->prefix) + 1;
}

void tree_read(struct tree *tree)
{
    AUTO_FREE char *hashes = xformat("%s/hashes", tree->store);
    AUTO_FREE char *target = link_read(tree->link);
    AUTO_FREE char *ours = xformat("%sstore/%s/" VERSION_START, tree->is_artifact ? "../" : "",
                                   path_name(tree->store));
    struct stat status;
    manifest_cache_load(hashes, &tree->hashes);
    if (!target || !text_starts_with(target, ours) || lstat(tree->link, &status) < 0)
        return;
    tree->linked_ns = file_stamp_of(&status).modified_ns;
    if (stat(tree->link, &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    tree->current = xformat("%s/%s", tree->store, path_name(target));
    record_load(tree, tree->current, &tree->written);
}

void tree_release(struct tree *tree)
{
    free(tree->store);
    free(tree->incoming);
    free(tree->link);
    free(tree->current);
    free(tree->present_files);
    manifest_release(&tree->written);
    manifest_release(&tree->hashes);
    manifest_release(&tree->present);
    manifest_release(&tree->wanted);
}

static bool is_unwritten(const void *record, const char *path, const struct stat *status)
{
    const struct manifest_entry *entry = manifest_find(record, path);
    return !entry || (entry->type == ENTRY_FOLDER) != S_ISDIR(status->st_mode);
}

void tree_observe(struct tree *tree)
{
    struct scan_options options = {&tree->hashes, true, task_still_working, is_unwritten,
                                   &tree->written};
    struct error ignored;
    if (tree->current)
        manifest_scan(tree->current, &options, &tree->present, &ignored);
    tree->present_files = files_by_digest(&tree->present, &tree->present_file_count);
}

void tree_list_retired(const struct tree *tree, struct string_list *versions)
{
    AUTO(string_list) names = names_in("%s", tree->store);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (text_starts_with(name, VERSION_START) &&
            strlen(name) == strlen(VERSION_START "XXXXXX") &&
            !(tree->current && strcmp(name, path_name(tree->current)) == 0))
            string_list_addf(versions, "%s/%s", tree->store, name);
    }
}

/*
 * Version 0.1.0 kept no records, and `hashes` stands in. After a deploy of its that failed, that
 * also lists the user's files, which are younger than the link.
 */
static void infer_record(const struct tree *tree, struct manifest *record)
{
    AUTO_FREE char *hashes = xformat("%s/hashes", tree->store);
    size_t count = 0;
    manifest_cache_load(hashes, record);
    for (size_t i = 0; i < record->count; i++) {
        struct manifest_entry *entry = &record->entries[i];
        if (entry->type == ENTRY_SPECIAL || (entry->type == ENTRY_FILE && tree->linked_ns &&
                                             entry->stamp.modified_ns > tree->linked_ns))
            free(entry->path);
        else
            record->entries[count++] = *entry;
    }
    record->count = count;
}

char *record_path(const char *version)
{
    AUTO_FREE char *store = path_parent(version);
    return xformat("%s/" RECORD_START "%s", store, path_name(version));
}

void record_load(const struct tree *tree, const char *version, struct manifest *record)
{
    AUTO_FREE char *path = record_path(version);
    AUTO(buffer) contents = {0};
    struct error ignored;
    if (file_read(path, PROTOCOL_MAX_MESSAGE, &contents, &ignored) < 0) {
        infer_record(tree, record);
        return;
    }
    struct wire_reader reader = wire_read(&contents);
    manifest_decode(&reader, false, record);
}

int record_store(const char *version, const struct manifest *record, struct error *error)
{
    AUTO_FREE char *path = record_path(version);
    AUTO(buffer) contents = {0};
    manifest_encode(record, false, &contents);
    return file_replace(path, buffer_text(&contents), contents.size, 0600, error);
}

int records_complete(const struct tree *tree, struct error *error)
{
    AUTO(string_list) versions = {0};
    tree_list_retired(tree, &versions);
    if (tree->current)
        string_list_add(&versions, tree->current);
    for (size_t i = 0; i < versions.count; i++) {
        AUTO_FREE char *path = record_path(versions.items[i]);
        AUTO(manifest) record = {0};
        if (access(path, F_OK) == 0)
            continue;
        infer_record(tree, &record);
        if (record_store(versions.items[i], &record, error) < 0)
            return -1;
    }
    return 0;
}

bool entries_are_alike(const struct manifest_entry *left, const struct manifest_entry *right)
{
    if (!left || !right || left->type != right->type)
        return false;
    return left->type == ENTRY_LINK   ? strcmp(left->target, right->target) == 0
           : left->type == ENTRY_FILE ? digest_compare(&left->digest, &right->digest) == 0
                                      : left->type == ENTRY_FOLDER;
}

bool file_is_like(const struct tree *tree, const char *location, const struct stat *status,
                  const struct manifest_entry *entry)
{
    if (!entry || entry->type == ENTRY_FOLDER)
        return entry && S_ISDIR(status->st_mode);
    if (entry->type == ENTRY_LINK) {
        AUTO_FREE char *target = link_read(location);
        return target && strcmp(target, entry->target) == 0;
    }
    struct manifest_entry found = {.path = entry->path};
    struct scan_options options = {&tree->hashes, .progress = task_still_working};
    struct error ignored;
    return S_ISREG(status->st_mode) && (uint64_t)status->st_size == entry->size &&
           manifest_scan_file(location, status, &options, &found, &ignored) == 0 &&
           entries_are_alike(&found, entry);
}
