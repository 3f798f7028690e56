/* What a host says in words during a login. */
#pragma once

#include <stdbool.h>

#include "common/memory.h"

/* A host's words, cut short and made fit for a one-line message. */
NEVER_NULL char *printable_copy(const char *text, size_t size);

/* True for a request for the account's password; not for a new one, a code or a passphrase. */
bool is_password_prompt(const char *prompt);

/* True for what a busy sshd says in place of its banner. */
bool is_busy_greeting(const char *greeting);
