/* Questions on the terminal, one at a time, while the loop runs on. */
#pragma once

#include "base/event_loop.h"

struct terminal;
struct prompt;

NEVER_NULL struct terminal *terminal_create(struct uv_loop_s *loop);

/* True while a question is open, and for `seconds` after: time spent typing is no host's fault. */
bool terminal_was_busy(const struct terminal *terminal, double seconds);
void terminal_destroy(struct terminal *terminal);

bool terminal_is_available(void);

/* Sets `answered` when there is an answer. */
NEVER_NULL struct prompt *prompt_create(struct terminal *terminal, const char *question,
                                        struct alarm *answered);

/* NULL until then; empty if nobody can be asked. */
const char *prompt_answer(const struct prompt *prompt);
void prompt_destroy(struct prompt *prompt);

/* Overwrites and frees a secret, such as a copy of an answer. Takes NULL. */
void secret_free(char *secret);
