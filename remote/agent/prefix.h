/* The prefix is ours only if it holds our marker; nothing is written to or removed from another. */
#pragma once

#include "tasks.h"

/* PREFIX/hosts/NAME, this host's own folder. */
NEVER_NULL char *prefix_host_folder(const struct site *site);

/* Waits for the file's lock, which lasts until the task ends. */
int lock_wait(const char *path, struct error *error);
