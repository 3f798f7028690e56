#pragma once

#include "support/task.h"

/*
 * Runs tasks for the controller on descriptors 0 and 1, until it says goodbye, closes them or
 * falls silent. Every process that a task started has ended when this returns; a launch's keeper
 * is none of them.
 */
int serve(const struct site *site, int ping_ms);
