/* Work on all the trees under a prefix. */
#pragma once

#include "../support/task.h"

/*
 * Removes what we wrote in each, and the store. Appends to `removed` the trees' names in the store,
 * and to `kept` the user's files and folders that stay, as paths from the prefix.
 */
int trees_remove_all(const struct site *site, bool dry_run, struct string_list *removed,
                     struct string_list *kept, struct error *error);

/* What jobs wrote in replaced versions appears in the current ones. */
void trees_share_user_files(const struct site *site);
