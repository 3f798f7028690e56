/* Slurm's host lists: "rack[1-2]-n[01-04,07], alice@edge:2222, [fd00::7]:22". */
#pragma once

#include "common/error.h"
#include "common/hostlist.h"

enum {
    HOSTLIST_MAX_HOSTS = 65536
};

/* Appends the list's entries in order, each with the user and port that it was given. */
int hostlist_expand(const char *text, struct string_list *entries, struct error *error);
