/*
 * What lies in a version without our having written it. It is never removed, unless the same thing
 * is at its path in the tree; and it is only ever renamed or linked, so a kill cannot lose it.
 */
#pragma once

#include "common/sync.h"
#include "tree.h"

struct user_files {
    char *version;
    struct string_list theirs; /* paths in it; a folder stands for all that it holds */
    struct string_list ours;   /* the rest, each folder after what it holds */
};

/* Goes by the record's paths alone, so it reads no file, and takes an edited one for ours. */
void user_files_find(const struct tree *tree, const char *version, struct user_files *files);

/* Also compares contents. An edit of one of our own trees is damage, and stays ours. */
void user_files_find_exactly(const struct tree *tree, const char *version,
                             struct user_files *files);
void user_files_release(struct user_files *files);

/*
 * Gives them their paths in the tree, while a job in the version still finds them: a file gets a
 * second name, and a folder moves and leaves a link. What cannot be shared stays where it is.
 * `call` may be NULL.
 */
void user_files_share(struct task_call *call, const struct tree *tree,
                      const struct user_files *files);

/*
 * Moves them there; or to KEPT_FOLDER, where the source or a newer file has the path. Appends to
 * `displaced` the paths from the prefix of those.
 */
int user_files_move(const struct tree *tree, const struct user_files *files,
                    struct string_list *displaced, struct error *error);

/* Moves `location` to KEPT_FOLDER, as the tree's `path`. */
int user_file_set_aside(const struct tree *tree, const char *location, const char *path,
                        struct string_list *displaced, struct error *error);

void user_files_report_displaced(struct task_call *call, const struct tree *tree,
                                 const struct string_list *displaced);
