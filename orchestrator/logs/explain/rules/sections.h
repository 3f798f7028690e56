/* The table of rules, in sections. Each ends with a rule that has no phrases. */
#pragma once

#include "../rules.h"

#define PHRASES(...) .phrases = ((const char *const[]){__VA_ARGS__, NULL})

extern const struct rule rules_of_launch[];
extern const struct rule rules_of_host[];
extern const struct rule rules_of_network[];
extern const struct rule rules_of_ending[];
