/* The names of NCCL's variables. Each is given and returned without its "NCCL_". */
#pragma once

#include <stdbool.h>

#include "common/string_list.h"

/* Whether NCCL reads it with strtoll. */
bool variable_is_number(const char *name);

/* Whether some release of NCCL, up to 2.30, reads it. */
bool variable_is_built_in(const char *name);
void variables_add_built_in(struct string_list *names);

/* Whether it belongs to a plug-in, a framework, a build or a benchmark. */
bool variable_is_foreign(const char *name);

/* What to say of a name that guides pass on and NCCL does not read; or NULL. */
const char *variable_advice(const char *name);
