/*
 * Keeping secrets out of what is shown, stored and exported. For the user's own terminal it is
 * enough to mask what looks secret. Results go to others, so they withhold all that is not known
 * harmless.
 */
#pragma once

#include "common/string_list.h"

#define SECRET_MASK "***"

/*
 * Any text or shell line, less the values of secret variables and options, the credentials in URLs,
 * the paths of webhooks, and tokens of well-known shapes.
 */
NEVER_NULL char *secret_mask_text(const char *text);

/* A variable's value: the mask if its name is a secret's, else as secret_mask_text leaves it. */
NEVER_NULL char *secret_mask_value(const char *name, const char *value);

/* A variable's value: the mask, unless it is NCCL's, MPI's, UCX's, CUDA's or the like, or a path.
 */
NEVER_NULL char *secret_withhold_value(const char *name, const char *value);

/* Shell lines, with that done to each NAME=value, and masked as text. */
NEVER_NULL char *secret_withhold_command(const char *line);

/* The same for options that were joined without quotes: a value lasts until the next option. */
NEVER_NULL char *secret_withhold_options(const char *joined);

/* A masked copy of a program's arguments. `mask_value` is given each NAME=value. */
struct string_list secret_mask_words(const struct string_list *words,
                                     char *(*mask_value)(const char *name, const char *value));
