/* Taking versions away: what we wrote goes, once nobody uses it, and the user's files stay. */
#pragma once

#include "user_files.h"

/* Who may be using what is in `folder`: "job ID" or "process PID", or NULL. */
char *tree_find_user(const struct tree *tree, const char *folder);

/* Makes way for the link, where the user has put something else in its place. */
int tree_clear_link(struct task_call *call, const struct tree *tree, struct error *error);

/*
 * Removes the versions other than the current one, but for those in use. `replaced`, which may be
 * NULL, is the one that this deploy replaces: its removal is part of that change.
 */
void tree_retire_versions(struct task_call *call, const struct tree *tree, const char *replaced);

/* user_files_share for each of those versions, on a tree that has only been opened. */
void tree_share_retired(struct tree *tree);

/* Removes what an interrupted deploy left in the store. What will not go harms nothing. */
void tree_sweep(const struct tree *tree, bool keep_incoming);

/* Whether the store has anything of ours. */
bool tree_is_stored(const struct tree *tree);

/*
 * Removes the tree, leaving the user's files in a plain folder in the link's place. Appends the
 * first ones' paths from the prefix to `kept`. Hosts that share the prefix may do this at once.
 */
int tree_take_down(struct tree *tree, bool dry_run, struct string_list *kept, struct error *error);
