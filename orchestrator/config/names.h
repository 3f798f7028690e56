/* Which names are safe on a command line and as one component of a path. */
#pragma once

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
