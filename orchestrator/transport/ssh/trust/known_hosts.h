/* One known_hosts file, read as OpenSSH reads it. No I/O. */
#pragma once

#include "../keys/public_key.h"

struct known_hosts;

enum known_kind {
    KNOWN_HOST_KEY,
    KNOWN_AUTHORITY,
    KNOWN_REVOKED,
};

struct known_key {
    enum known_kind kind;
    struct public_key key;
    const char *path;
};

/* The keys belong to their files; free only `keys`. */
struct known_matches {
    const struct known_key **keys;
    size_t count;
};

NEVER_NULL struct known_hosts *known_hosts_create(const char *path);

/* Adds the lines of `text`, skipping those that are malformed. */
void known_hosts_parse(struct known_hosts *file, const char *text, size_t size);

/* Appends the keys listed for `name`: "host" or "[host]:port", in lower case. */
void known_hosts_find(const struct known_hosts *file, const char *name,
                      struct known_matches *matches);

void known_hosts_destroy(struct known_hosts *file);
