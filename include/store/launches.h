/* What this controller knows of each launch, for `history`: launches/ID.json, as `jobs` lists it.
 */
#pragma once

#include <jansson.h>

#include "store/state.h"

/* A failure is a warning. */
void launch_store(struct state *state, json_t *job, struct findings *findings);

/* NULL if there is none that can be read. */
json_t *launch_read(const struct state *state, const char *id);

/* An array, oldest first. What cannot be read is a warning. */
json_t *launches_read(const struct state *state, struct findings *findings);
