/* Text that is a valid list of hosts, but was hardly meant as one. */
#pragma once

#include <stdbool.h>

#include "common/error.h"
#include "common/string_list.h"

/*
 * "gpu[01-04]" for "gpu01-gpu04", and the like; NULL if `name` is no range. "gpu01-04" is also how
 * real hosts are named, so it counts only where the caller `expects_several`.
 */
char *range_meant_by(const char *name, bool expects_several);

int refuse_bare_ranges(const char *list, bool expects_several, struct error *error);

/* Bare ranges, mpirun's "gpu01:8" for slots, and a hostfile's name without its "@". */
int refuse_typed_list(const char *list, bool is_only_host, struct error *error);

/* A column's heading, such as "hostname" or "PrivateIpAddress". */
int refuse_heading(const char *entry, struct error *error);

/* Columns that describe one host, as in "gpu01 10.0.0.1". `is_table`: the file has several rows. */
int refuse_columns(const struct string_list *row, bool is_table, struct error *error);
