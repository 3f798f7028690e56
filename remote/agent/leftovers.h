/* The processes that a command leaves behind when it ends. */
#pragma once

#include "common/buffer.h"

/*
 * In a subreaper whose command has been reaped. Gives its children a second to end, and then
 * lists the first few, each as a `struct leftover`.
 */
void leftovers_list(struct buffer *list);
