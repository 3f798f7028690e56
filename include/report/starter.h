/* A first cluster file, from what the hosts have. */
#pragma once

#include "model/check.h"

struct starter {
    const struct string_list *entries; /* as the user gave them: "[USER@]ADDRESS[:PORT]" */
    const struct checked_host *hosts;  /* those that answered */
    size_t host_count;
    const struct string_list *silent; /* the names of the others */
    bool used_password;
    bool network_works;
    const char *name; /* for the cluster; NULL: none */
};

/* The [cluster] section with only the hosts, and their user where all have the same. */
NEVER_NULL char *starter_hosts(const struct string_list *entries);

NEVER_NULL char *starter_file(const struct starter *starter);
