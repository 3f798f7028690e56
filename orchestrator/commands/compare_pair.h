#pragma once

#include "stored.h"

/* Shows one run against another, adds that to the JSON's `comparisons`, and finds a regression. */
void compare_pair(struct invocation *invocation, const struct history *history,
                  const struct entry *before, const struct entry *after);
