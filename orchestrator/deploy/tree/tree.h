/* Making a source, what the controller keeps of it between deploys, and sending it to the hosts. */
#pragma once

#include "deploy/operation.h"
#include "deploy/source.h"

/* source.c */

/* Hashes the artifact, unpacking it first if it is an archive. Errors start with "FILE:LINE: ". */
int source_from_artifact(const struct operation *operation, const struct artifact *artifact,
                         struct source *source, struct error *error);

bool source_is_unpacked(const struct artifact *artifact);

/* Of the source as it lies here, with an archive as one file. Any thread may call it. */
int source_digest_as_given(const struct operation *operation, const struct artifact *artifact,
                           struct digest *digest, struct error *error);

/* Names one of our own trees: it is stored as .NAME, and appears at PREFIX/NAME. */
void source_name_own(struct source *source, const char *name, const char *description);

/* Fills in the manifest and digest from `root`. */
int source_scan(const char *root, const struct scan_options *options, struct source *source,
                struct error *error);

/* Whether `path` leads to a file without leaving the tree, as it must to work on a host. */
bool source_has_file(const struct source *source, const char *path);

/* The cache: each tree has a folder in the state's, named as its store. */

/* To read from. A dry run reads this too, and writes elsewhere. */
NEVER_NULL char *source_cache_path(const struct operation *operation, const char *store_name,
                                   const char *file);

/* To write in. */
char *source_cache_folder(const struct operation *operation, const char *store_name,
                          struct error *error);

/* Empty under --verify. */
void source_cache_load(const struct operation *operation, const char *store_name, const char *file,
                       struct manifest *known);

void source_cache_keep_only(const struct operation *operation,
                            const struct string_list *store_names);

/* transfer.c */

/* Like node_take_changes, for the tasks on trees, whose notices become findings. */
void tree_take_changes(const struct operation *operation, struct node *node,
                       struct wire_reader output);

/* Brings the usable nodes, or those that it `is_for`, to this version. Returns the bytes sent. */
uint64_t source_distribute(struct operation *operation, const struct source *source,
                           bool (*is_for)(const struct node *node, void *context), void *context);

/* Sends nothing: says by node which have no version of it, and fails those without room for it. */
NEVER_NULL bool *source_find_lacking(struct operation *operation, const struct source *source,
                                     bool (*is_for)(const struct node *node, void *context),
                                     void *context);
