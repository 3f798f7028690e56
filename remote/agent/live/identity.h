/* Which rank of which job a process is, by the variables that its launcher gave it. */
#pragma once

#include "common/live.h"

/* `job` is NULL if it is none. The texts last until the task ends. */
struct rank_identity identity_of(const struct string_list *variables);

/* For a process of ours that has dropped its variables. */
struct rank_identity identity_of_own(struct known_rank own);
