/* Which of a source's files stay on the controller. */
#pragma once

#include "common/string_list.h"

/* Whether a file or folder of this name stays unless the user asks for it. */
bool is_private_name(const char *name);

/*
 * The last pattern that matches decides, as in .gitignore: one with a slash before its end starts
 * at the source's root, any other matches at every depth, a final slash matches only folders, `**`
 * stands for any folders, and `!` asks for what it matches.
 */
bool is_excluded(const struct string_list *patterns, const char *path, bool is_folder,
                 bool by_default);
