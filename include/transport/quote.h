#pragma once

#include "common/buffer.h"

/*
 * Appends `text` as one argument in a line of ssh_config or sshd_config. `takes_tokens` is for the
 * options in which ssh replaces % tokens.
 */
void ssh_config_quote(struct buffer *out, const char *text, bool takes_tokens);
