/* check --fix. */
#pragma once

#include "commands/commands.h"

/*
 * Shows the safe fixes for the nodes' facts and findings, asks, and applies them. Returns whether
 * any worked. `outcome` gets what failed, and what a reboot will undo.
 */
bool fixes_offer(struct invocation *invocation, struct findings *outcome);
