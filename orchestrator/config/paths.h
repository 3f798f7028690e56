/* Paths in a cluster file, made unambiguous. The caller frees each result. */
#pragma once

#include "document.h"

/* Absolute. A relative value starts at the folder of `file`, which has its links resolved. */
char *path_on_controller(const struct setting *setting, const char *file, struct error *error);

/* Absolute, or starting with "~/". It is below the root or the home, and fit for a search path. */
char *path_on_host(const struct setting *setting, struct error *error);

/* The part of `path` after "~" or "$HOME", or NULL if it starts with neither. */
const char *path_after_home(const char *path);
