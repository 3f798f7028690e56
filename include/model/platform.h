/* What kind of machine a host is, which decides the programs and libraries that run on it. */
#pragma once

#include <stdbool.h>

enum libc {
    LIBC_UNKNOWN,
    LIBC_GLIBC,
    LIBC_MUSL,
};

struct platform {
    char system[16]; /* these two as `uname -s -m` prints them: "Linux", "x86_64" */
    char arch[16];
    enum libc libc;  /* its version is in the inventory */
    bool is_foreign; /* the controller's own programs and libraries do not run on it */
};
