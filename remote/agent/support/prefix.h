/* The prefix is ours only if it holds our marker; nothing is written to or removed from another. */
#pragma once

#include <sys/statvfs.h>

#include "task.h"

#define PREFIX_MARKER ".nccl-orchestrate"
#define KEPT_AGENT_START "nccl-agent-"
#define MARK_START "nccl-orchestrate:"
#define OTHER_PREFIX "; choose another with [cluster] prefix"

enum prefix_state {
    PREFIX_ABSENT,
    PREFIX_EMPTY,
    PREFIX_UNMARKED, /* ours, but the marker has been deleted */
    PREFIX_OURS,
    PREFIX_FOREIGN,
};

/* Returns a prefix_state, or -1. For PREFIX_FOREIGN, `error` says why it is. */
int prefix_inspect(const struct site *site, struct error *error);

/* Makes the prefix ours, from a state that allows it. A failure leaves nothing behind. */
int prefix_make(const char *prefix, enum prefix_state state, struct error *error);

/* For a prefix that holds nothing else: removes the marker, and undoes what prefix_make did. */
int prefix_unmake(const char *prefix, enum prefix_state state, struct error *error);

/* Describes the filesystem that has the prefix, or would. Returns the nearest folder that exists.
 */
NEVER_NULL char *prefix_filesystem(const char *prefix, struct statvfs *filesystem);

/* A word that is the same for one cluster and prefix, and marks our lines in the user's files. */
NEVER_NULL char *prefix_mark(const struct site *site, const char *cluster_name);

/* A path in PREFIX/hosts/NAME, this host's own folder. */
NEVER_NULL char *prefix_host_path(const struct site *site, const char *name);
