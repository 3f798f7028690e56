/* Host patterns and lists of names, as OpenSSH writes them. */
#pragma once

#include "common/string_list.h"

/* In any letter case, a pattern (with * and ?) matches and none that begins with ! does. */
bool patterns_match(const struct string_list *patterns, const char *name);

bool comma_list_contains(const char *list, const char *name);

NEVER_NULL char *lower_case_copy(const char *text);
