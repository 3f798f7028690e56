/* The variables that a login on a lab host starts with. */
#pragma once

#include "layout.h"

/* Appends NAME=VALUE for each. */
void lab_environment_for_host(const struct lab_layout *layout, size_t index,
                              struct string_list *variables);
