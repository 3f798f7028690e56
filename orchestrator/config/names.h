/* Which names are safe on a command line and in a path, and the parts of a host's entry. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BLANKS " \t"

enum name_kind {
    NAME_CLUSTER,
    NAME_GROUP,
    NAME_RUN,
    NAME_ARTIFACT,
    NAME_SWITCH,
    NAME_HOST,
    NAME_USER,
    NAME_INTERFACE,
};

int name_check(enum name_kind kind, const char *name, struct error *error);

/* A valid cluster name that resembles the file's name without its extension. */
NEVER_NULL char *name_from_path(const char *path);

enum {
    DEFAULT_SSH_PORT = 22
};

/* One entry of a host list: "[USER@]ADDRESS[:PORT]". */
struct host_entry {
    char user[129];    /* empty: not given */
    char address[241]; /* without brackets; with a port added, it still fits a folder's name */
    int port;          /* 0: not given */
};

/* Refuses what ssh or a shell could misread. Whatever hostlist_expand yields is accepted. */
int host_entry_parse(const char *text, struct host_entry *entry, struct error *error);

/* "ADDRESS", "ADDRESS:PORT" or "[IPV6]:PORT". */
NEVER_NULL char *host_entry_endpoint(const char *address, int port);

bool host_is_ipv4(const char *address);
