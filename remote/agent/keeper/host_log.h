/*
 * A log on a host: its first 16 MiB in PATH, and its last 32 to 48 in files PATH.OFFSET, where
 * OFFSET counts all that came before. A reader can so go on from any point, and sees each gap.
 */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

enum {
    HOST_LOG_PART_SIZE = 16 << 20,
    HOST_LOG_KEPT_UNWRITTEN = 64 << 10, /* of its end, while the disk takes nothing */
    HOST_LOG_MAX_PARTS = 16,            /* a disk that is full now and then makes small ones */
};

struct host_log_part {
    uint64_t start;
    uint64_t end;
};

/* Set the first two, and zero the rest. */
struct host_log {
    char *path;
    bool is_precious; /* it is small, loses nothing, and must outlast a power cut */
    uint64_t size;
    struct buffer unwritten;
    struct host_log_part parts[HOST_LOG_MAX_PARTS];
    size_t part_count;
};

void host_log_append(struct host_log *log, const char *data, size_t size);

/* What cannot be written is tried again next time. */
void host_log_flush(struct host_log *log);

/* All but the path. */
void host_log_release(struct host_log *log);

/* The length of PATH in a part's name. Sets the offset at which that part starts. */
size_t host_log_parse_name(const char *name, uint64_t *start);
