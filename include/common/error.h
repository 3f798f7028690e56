/*
 * The error convention: a function that can fail takes a `struct error *` last, returns -1 or
 * NULL, and leaves one line for people in it: what failed, why, and what to do.
 */
#pragma once

#include <stdbool.h>

#include "common/memory.h"

struct error {
    char text[1024];
    int code; /* errno, or 0 if the cause has none */
};

PRINTF_LIKE(2) void error_format(struct error *error, const char *format, ...);

/* Adds ": " and the text of errno, which it preserves. */
PRINTF_LIKE(2) void error_format_errno(struct error *error, const char *format, ...);

/* Whether a disk or a quota was full. */
bool error_is_lack_of_room(const struct error *error);

static inline int error_result(void)
{
    return -1;
}

/* These yield -1. They are macros so that static analysis sees that. Arguments may quote `error`.
 */
#define error_set(error, ...) (error_format((error), __VA_ARGS__), error_result())
#define error_errno(error, ...) (error_format_errno((error), __VA_ARGS__), error_result())
