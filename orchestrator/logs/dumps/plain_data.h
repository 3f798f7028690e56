/* The two forms of a dump, read within the same limits. */
#pragma once

#include <jansson.h>

#include "common/error.h"

enum {
    MAX_DEPTH = 32,
    MAX_MEMORY = 192 << 20,
    /* About what each takes of that, with its place in our own arrays. */
    COST_OF_VALUE = 112,
    COST_OF_CONTAINER = 288,
    COST_OF_LINK = 16,
    COST_OF_KEY = 112,
};

#define CUT_SHORT "it is cut short"
#define DAMAGED "it is damaged"
#define TOO_DEEP "it is nested more than 32 deep"
#define TOO_LARGE "it would take more than 192 MiB; set TORCH_FR_BUFFER_SIZE to 20000 or less"

/*
 * Python's pickles, as far as they hold plain data: dicts with string keys, lists, tuples, strings
 * and numbers. Every instruction that would import or call something is refused.
 */
json_t *pickle_read(const char *data, size_t size, struct error *error);

json_t *bounded_json_read(const char *data, size_t size, struct error *error);
