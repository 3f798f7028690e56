#pragma once

#include <jansson.h>

/* A table of what burn_in_run returned. */
void terminal_burn_in(const json_t *gpus);
