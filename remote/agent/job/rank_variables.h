/* A rank's variables. Both functions change those of this process, which is its wrapper. */
#pragma once

#include "common/keeper.h"

/* Values are expanded against the login's variables, the rank's numbers, and the setup's. */
void rank_variables_adopt(const struct string_list *login, const struct environment *environment,
                          const struct rank_setup *setup);

/* So that the programs, libraries and modules which a job loads late fit those that it has. */
void rank_variables_pin_versions(struct string_list *words);
