/* Reading JSON that may be damaged: a member of the wrong type counts as absent. */
#pragma once

#include <jansson.h>

#include "common/string_list.h"

/* "" if absent. */
NEVER_NULL const char *member_text(const json_t *object, const char *key);

/* NAN if absent. */
double member_figure(const json_t *object, const char *key);

/* The texts of an array. The caller releases the list. */
struct string_list member_list(const json_t *object, const char *key);

/* An array of host names, folded. */
NEVER_NULL char *member_hosts(const json_t *object, const char *key);

/* The member, which is made by `make` if absent. */
json_t *member_ensure(json_t *object, const char *key, json_t *(*make)(void));
