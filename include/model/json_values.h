/* JSON values from texts and figures that came from anywhere. */
#pragma once

#include <jansson.h>

#include "common/string_list.h"

/* A string from any bytes: what is not UTF-8 is replaced. A NULL text gives NULL. */
json_t *json_from_bytes(const char *data, size_t size);
json_t *json_from_text(const char *text);
json_t *json_from_list(const struct string_list *list);

/* Null for a figure that was not measured, which is NAN. */
json_t *json_from_figure(double figure);
