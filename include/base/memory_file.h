/* Files for child processes that exist only in memory, and vanish with this process. */
#pragma once

#include "common/buffer.h"

/* Returns a descriptor at the start of the data, or -1 with errno. */
int memory_file_create(const void *data, size_t size);

/* Appends what the file holds from `offset` on, up to a megabyte. */
void memory_file_read(int fd, size_t offset, struct buffer *contents);

/* "/proc/ID" of this process, for use by others. */
NEVER_NULL char *own_process_folder(void);

/* The path at which this user's processes can open `fd`; ssh closes those that it inherits. */
NEVER_NULL char *descriptor_path(int fd);

/* Closes `*fd` unless it is negative, and makes it so. */
void descriptor_close(int *fd);

#define AUTO_CLOSE __attribute__((cleanup(descriptor_close)))
