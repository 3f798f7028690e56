/* What check --fix does as root: as the login's own user if that is root, or else by sudo -n. */
#pragma once

#include "checks/fixes.h"
#include "deploy/operation.h"

/* Adds the ACS of the bridges that matter, where the login's user could not read it. */
void acs_read_as_root(struct operation *operation);

/* Runs the command on the fix's hosts. Lists those where it worked, and reports the others. */
void fix_apply(struct operation *operation, const struct fix *fix, struct string_list *fixed,
               struct findings *failures);
