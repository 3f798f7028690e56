/* People paste [env] lines from a shell. This finds those that would mean something else here. */
#pragma once

#include "common/error.h"

enum assignment_style {
    STYLE_INI,    /* NAME = value */
    STYLE_SHELL,  /* NAME=value */
    STYLE_EXPORT, /* export NAME=value */
};

/* `value` is trimmed and has lost its comment, but not its quotes. */
int shell_syntax_refuse(const char *name, const char *value, enum assignment_style style,
                        struct error *error);
