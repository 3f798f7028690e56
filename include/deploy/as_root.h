/* What check --fix does as root: as the login's own user if that is root, or else by sudo -n. */
#pragma once

#include "checks/remedies.h"
#include "deploy/operation.h"

/* Adds the ACS of the bridges that matter, where the login's user could not read it. */
void acs_read_as_root(struct operation *operation);

/* Runs the command on the remedy's hosts. Lists those where it worked, and reports the others. */
void remedy_apply(struct operation *operation, const struct remedy *remedy,
                  struct string_list *mended, struct findings *failures);
