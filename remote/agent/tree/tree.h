/*
 * A tree (an artifact, or one of our own) is a link to a whole version in PREFIX/store/NAME/, so a
 * rename switches it. Beside each version lies the record of what we wrote in it; all else in it is
 * the user's. The store also has `hashes`, `lock`, and `incoming/` with files by hash.
 */
#pragma once

#include "../support/task.h"
#include "common/manifest.h"
#include "common/sync.h"

#define VERSION_START "version-"
#define ASSEMBLY_START "assembly-" /* a version in the making, which nobody has used */
#define RECORD_START "written-in-" /* and the version's name */
#define KEPT_FOLDER "kept"         /* under the prefix: the user's files whose place was taken */

struct tree {
    const struct site *site;
    const char *description; /* "artifact tools" */
    bool is_artifact;
    char *store;
    char *incoming;
    char *link;
    const char *link_name; /* from the prefix */
    uint64_t linked_ns;
    char *current;           /* the version that the link leads to, or NULL */
    struct manifest written; /* its record */
    struct manifest hashes;
    struct manifest present; /* what lies at the paths that we wrote */
    struct manifest wanted;
    const struct manifest_entry **present_files; /* by digest */
    size_t present_file_count;
};

/* The manifest's files, by digest and then by path. The caller frees the array. */
const struct manifest_entry **files_by_digest(const struct manifest *manifest, size_t *count);

/* A present file with the contents of `entry`, preferably at its path; or NULL. */
const struct manifest_entry *tree_find_present(const struct tree *tree,
                                               const struct manifest_entry *entry);
NEVER_NULL char *tree_incoming_path(const struct tree *tree, const struct manifest_entry *entry);

/*
 * The contents that are neither present nor wholly received, each once and in the manifest's order.
 * With `tidy`, what incoming/ holds that is of no use is removed.
 */
struct sync_want *tree_wants(const struct tree *tree, bool tidy, size_t *count);

/* The room that tree_assemble takes beyond what was received. */
uint64_t tree_bytes_to_copy(const struct tree *tree);

/* Makes the wanted version in the empty `folder`, from present and received files. */
int tree_assemble(const struct tree *tree, const char *folder, struct error *error);

/* store.c */

/* An artifact appears at PREFIX/artifacts/NAME, and our own, stored as .NAME, at PREFIX/NAME. */
void tree_open(const struct site *site, const char *store_name, struct tree *tree);

/* Reads which version is in use, its record, and the hashes. */
void tree_read(struct tree *tree);
void tree_release(struct tree *tree);

/* Fills in `present`. */
void tree_observe(struct tree *tree);

/* The paths of the versions other than the current one. */
void tree_list_retired(const struct tree *tree, struct string_list *versions);

NEVER_NULL char *record_path(const char *version);
void record_load(const struct tree *tree, const char *version, struct manifest *record);
int record_store(const char *version, const struct manifest *record, struct error *error);

/* Gives every version a record, before `hashes` changes. */
int records_complete(const struct tree *tree, struct error *error);

/* Whether both exist, and differ at most in their modes. */
bool entries_are_alike(const struct manifest_entry *left, const struct manifest_entry *right);

/* The same for what lies at `location`. */
bool file_is_like(const struct tree *tree, const char *location, const struct stat *status,
                  const struct manifest_entry *entry);
