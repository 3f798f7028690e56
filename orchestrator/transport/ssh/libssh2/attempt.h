/* The calls to libssh2 that offer one credential. */
#pragma once

#include "authentication.h"

/* Makes the attempt that was chosen, or goes on with it. Returns libssh2's result. */
int attempt_run(struct authentication *authentication);
