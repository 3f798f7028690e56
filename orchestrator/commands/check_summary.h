#pragma once

#include "commands/commands.h"

/* Prints what was checked and chosen, and adds each host's choices to the JSON. */
void check_summarize(struct invocation *invocation, size_t connections);
