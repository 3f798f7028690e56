/*
 * The folder in which one host's files land. Their names are the host's, so no path is followed
 * through "..", or through a link.
 */
#pragma once

#include "common/collect.h"

/* Holds the files that are not whole yet, for the next attempt to go on with. */
#define PARTIAL_FOLDER ".nccl-orchestrate-partial"

/* Set the path, and the descriptors to -1. */
struct landing {
    char *path;
    int folder;
    int partials;
};

/* Makes the folder, and locks it. Does nothing the second time. */
int landing_open(struct landing *landing, struct error *error);
void landing_close(struct landing *landing);

bool landing_takes_path(const char *path);

/* Whether a link at `path` leads to a place within the folder, whatever other links there are. */
bool landing_takes_link(const char *path, const char *target);

/* From here on a path must be one that it takes. */
int landing_make_folder(const struct landing *landing, const char *path, struct error *error);
int landing_make_link(const struct landing *landing, const char *path, const char *target,
                      struct error *error);

/* Hashes what is here of a file: a part, or else all of one with that size. For any thread. */
struct collect_have landing_examine(const struct landing *landing,
                                    const struct collect_entry *entry, bool *is_whole);

/* Opens the part for appending at `offset`. */
int landing_begin_file(const struct landing *landing, const char *path, uint64_t offset,
                       struct error *error);

/* Closes `fd`, and gives the part its name. */
int landing_finish_file(const struct landing *landing, const struct collect_entry *entry, int fd,
                        struct error *error);
void landing_discard_part(const struct landing *landing, const char *path);
