#pragma once

#include "common/protocol.h"
#include "common/wire.h"

/* Adds one file to TASK_PLACE_FILES' arguments. */
static inline void put_placed(struct buffer *arguments, const char *description, const char *path,
                              enum placed_kind kind, const char *text)
{
    wire_put_text(arguments, description);
    wire_put_text(arguments, path);
    wire_put_u8(arguments, (uint8_t)kind);
    wire_put_text(arguments, text);
}
