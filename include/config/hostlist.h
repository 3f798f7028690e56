/* Slurm's host lists: "rack[1-2]-n[01-04,07], alice@edge:2222, [fd00::7]:22". */
#pragma once

#include "common/error.h"
#include "common/string_list.h"

enum {
    HOSTLIST_MAX_HOSTS = 65536
};

/* Appends the list's entries in order, each with the user and port that it was given. */
int hostlist_expand(const char *text, struct string_list *entries, struct error *error);

/* A short list that expands to exactly `names`, in their order. */
NEVER_NULL char *hostlist_fold(const struct string_list *names);

/* One entry of a list: "[USER@]ADDRESS[:PORT]". */
struct host_entry {
    char user[129];    /* empty: not given */
    char address[241]; /* without brackets; with a port added, it still fits a folder's name */
    int port;          /* 0: not given */
};

/* Refuses what ssh or a shell could misread. Whatever hostlist_expand yields is accepted. */
int host_entry_parse(const char *text, struct host_entry *entry, struct error *error);

/* "ADDRESS", "ADDRESS:PORT" or "[IPV6]:PORT". */
NEVER_NULL char *host_entry_endpoint(const char *address, int port);
