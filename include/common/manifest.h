/* A folder's contents by hash. Controller and host compute the same digest for the same tree. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/sha256.h"
#include "common/wire.h"

enum entry_type {
    ENTRY_FILE,
    ENTRY_FOLDER,
    ENTRY_LINK,
    ENTRY_SPECIAL,
};

/* While this stays the same, a file is not hashed again. */
struct file_stamp {
    uint64_t inode;
    uint64_t modified_ns;
    uint64_t changed_ns;
};

struct manifest_entry {
    char *path; /* relative */
    enum entry_type type;
    uint32_t mode;
    uint64_t size;
    struct digest digest;
    char *target; /* of a link, else NULL */
    struct file_stamp stamp;
};

/* Sorted by path, so a folder precedes what it holds. A zeroed manifest is empty. */
struct manifest {
    struct manifest_entry *entries;
    size_t count;
};

struct scan_options {
    const struct manifest *known; /* an earlier scan, to spare hashing; may be NULL */
    bool tolerate_unreadable;     /* list such an entry as special, and go on */
    void (*progress)(void);       /* may be NULL */

    /* Whether to leave out an entry of the folder, with all that it holds. May be NULL. */
    bool (*skips)(const void *context, const char *path, const struct stat *status);
    const void *context;
};

/* Scans a folder, or a single file as if it were alone in one. A link at `root` is followed. */
int manifest_scan(const char *root, const struct scan_options *options, struct manifest *manifest,
                  struct error *error);

/* Fills in the size, stamp and digest of the file at `location`, for an entry that has its path. */
int manifest_scan_file(const char *location, const struct stat *status,
                       const struct scan_options *options, struct manifest_entry *entry,
                       struct error *error);
void manifest_sort(struct manifest *manifest);

struct file_stamp file_stamp_of(const struct stat *status);
const struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path);
struct digest manifest_digest(const struct manifest *manifest);
void manifest_encode(const struct manifest *manifest, bool with_stamps, struct buffer *out);

/* Refuses a manifest that is unsorted or could lead outside its folder. */
int manifest_decode(struct wire_reader *reader, bool with_stamps, struct manifest *manifest);

/* The cache of hashes. It is only an aid: a missing or damaged one reads as empty. */
void manifest_cache_load(const char *path, struct manifest *manifest);
void manifest_cache_store(const char *path, const struct manifest *manifest);

void manifest_release(struct manifest *manifest);
