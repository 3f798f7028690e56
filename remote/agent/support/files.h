/* Reading the small files of /proc and /sys, and copying large ones. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "common/string_list.h"

/* Each of these is empty where nothing can be read, and is the caller's to free. */
NEVER_NULL char *file_start(const char *path, size_t limit);
NEVER_NULL PRINTF_LIKE(1) char *first_line(const char *path_format, ...);
PRINTF_LIKE(1) struct string_list names_in(const char *folder_format, ...);

/* The last part of a link's target, as sysfs names a device's driver. */
NEVER_NULL PRINTF_LIKE(1) char *link_name(const char *path_format, ...);

/* Writes the file's first `size` bytes to `out`, with signs of life. Returns -1 with errno. */
int copy_to_descriptor(const char *path, uint64_t size, int out);

/* The same to a new file. */
int copy_to_file(const char *path, uint64_t size, const char *new_path, mode_t mode);

/* Puts this program at `path`, in one step. */
int copy_agent(const char *path, struct error *error);

/*
 * Opens the file with `flags` added, and waits up to `seconds` for its lock. Returns the
 * descriptor; else -1, with the code EWOULDBLOCK if it was held throughout.
 */
int file_lock(const char *path, int flags, double seconds, struct error *error);
