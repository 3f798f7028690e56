/* Text that is a valid list of hosts, but was hardly meant as one. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

/*
 * "gpu[01-04]" for "gpu01-gpu04", and the like; NULL if `name` is no range. "gpu01-04" is also how
 * real hosts are named, so it counts only where the caller `expects_several`.
 */
char *range_meant_by(const char *name, bool expects_several);

int refuse_bare_ranges(const char *list, bool expects_several, struct error *error);

/* Bare ranges, mpirun's "gpu01:8" for slots, and a hostfile's name without its "@". */
int refuse_typed_list(const char *list, bool is_only_host, struct error *error);
