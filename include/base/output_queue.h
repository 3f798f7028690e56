/* Writes in order on a thread of its own, so that a slow pipe or disk never stalls the event loop.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Until this is called, writes happen at once. */
void output_queue_start(void);

void output_queue_write(int fd, const void *data, size_t size);
void output_queue_append_to_file(const char *path, const void *data, size_t size);
void output_queue_remove_file(const char *path);

enum {
    OUTPUT_QUEUE_MAX_REPLACEMENT = 127
};

/* Puts `text` in place of the bytes from `from` up to `to`, which must be more. */
void output_queue_replace_in_file(const char *path, size_t from, size_t to, const char *text);

/* So much is waiting that its sources should pause. */
bool output_queue_is_congested(void);

/* The errno of a failed write to stdout, or 0. */
int output_queue_stdout_error(void);

/* The same for a file. */
int output_queue_file_error(void);

/* Waits until everything is written, and ends the thread. */
void output_queue_finish(void);
