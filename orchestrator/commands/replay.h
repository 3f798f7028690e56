#pragma once

#include "commands/commands.h"

/* check --replay. Without a cluster file, the recording's own becomes the invocation's. */
int replay_check(struct invocation *invocation, struct error *error);
