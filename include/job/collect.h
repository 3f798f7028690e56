/* Copying files from the hosts. Each is verified, and takes its name only once it is whole. */
#pragma once

#include "fleet/fleet.h"

/* One host's part. Set the first two, and zero the rest. */
struct collected {
    struct node *node;
    char *path; /* there */

    bool is_absent;
    uint64_t files;
    uint64_t bytes;
    uint64_t fetched_bytes; /* the others were here already */
};

/*
 * Copies each host's path into FOLDER/HOST/. With `name_start`, it is a folder, and only its
 * entries that start so are copied, straight into that.
 */
void collect_from_hosts(struct fleet *fleet, struct collected *hosts, size_t count,
                        const char *folder, const char *name_start, struct findings *findings);
