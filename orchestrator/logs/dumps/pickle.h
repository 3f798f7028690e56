/*
 * Python's pickles, as far as they hold plain data: dicts with string keys, lists, tuples, strings
 * and numbers. Every instruction that would import or call something is refused.
 */
#pragma once

#include <jansson.h>

#include "common/error.h"

json_t *pickle_read(const char *data, size_t size, struct error *error);
