/* A log file of at most 64 MiB. Past that it holds its first 16 MiB and its last 16 or more. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Set `path`, of a file that is empty or absent, and zero the rest. */
struct capped_log {
    char *path;
    size_t size;
    size_t head_end; /* these two lie between writes, so that a cut splits no line */
    size_t tail_start;
    size_t notice_size;
    uint64_t dropped;
};

void capped_log_write(struct capped_log *log, const char *data, size_t size);
