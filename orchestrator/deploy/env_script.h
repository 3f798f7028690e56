/* The environment as POSIX shell, with the same effect as environment_apply. */
#pragma once

#include "common/environment.h"

/* Under the prefix: a link to each host's folder, named by the host's own name for itself. */
#define ENV_SCRIPT_INDEX "hosts/.by-hostname"

NEVER_NULL char *env_script_for_host(const struct environment *environment);

/* PREFIX/env.sh, which hosts may share: it loads the script of the host that it is on. */
NEVER_NULL char *env_script_chooser(const char *prefix);
