/* Blocking file operations. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/string_list.h"

/* Returns -1 with errno. Waits where `fd` is non-blocking. */
int write_all(int fd, const void *data, size_t size);

/* Returns fewer than `size` bytes only at the end of the input, or -1 with errno. */
ssize_t read_full(int fd, void *data, size_t size);

/* Appends the file to `contents`. Fails, keeping errno, also if it is longer than `limit`. */
int file_read(const char *path, size_t limit, struct buffer *contents, struct error *error);

/* Readers see the old contents or the new, even after a crash. */
int file_replace(const char *path, const void *data, size_t size, mode_t mode, struct error *error);

/* The same with a text, unless the file holds it already. */
int file_update(const char *path, const char *text, mode_t mode, struct error *error);

/* Points the link at `target` in one step. */
int link_replace(const char *path, const char *target, struct error *error);

/* The link's target, or NULL with errno. */
char *link_read(const char *path);

/* Like mkdir -p. */
int folder_make(const char *path, mode_t mode, struct error *error);

/* Appends the folder's entries, sorted, without "." and "..". Keeps errno on failure. */
int folder_list(const char *path, struct string_list *names, struct error *error);

/* Like rm -rf, read-only folders included. It follows no link. */
int tree_remove(const char *path, struct error *error);

/* The same, calling `progress`, unless NULL, for each entry. */
int tree_remove_slowly(const char *path, void (*progress)(void), struct error *error);

/* The path of the program `name` in the first of the absolute `folders` that has one, or NULL. */
char *program_find_in(const struct string_list *folders, const char *name);

/* The same for the folders of PATH, and then those that `more_folders` lists likewise. */
char *program_find_on_path(const char *name, const char *more_folders);

/* Lets this process and its children open as many files as the hard limit allows. */
void open_files_raise_limit(void);

/* Like dirname and basename, for paths without a trailing slash. */
NEVER_NULL char *path_parent(const char *path);
NEVER_NULL const char *path_name(const char *path);
