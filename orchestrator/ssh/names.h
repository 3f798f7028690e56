/* Host patterns, name lists and prompts, as OpenSSH writes them. No I/O. */
#pragma once

#include <stdbool.h>

#include "common/string_list.h"

/* True if a pattern (with * and ?) matches, in any letter case, and none that begins with ! does.
 */
bool patterns_match(const struct string_list *patterns, const char *name);

bool comma_list_contains(const char *list, const char *name);

NEVER_NULL char *lower_case_copy(const char *text);

/* A host's words, cut short and made fit for a one-line message. */
NEVER_NULL char *printable_copy(const char *text, size_t size);

/* True for a request for the account's password; not for a new one, a code or a passphrase. */
bool is_password_prompt(const char *prompt);

/* True for what a busy sshd says in place of its banner. */
bool is_busy_greeting(const char *greeting);

/* The last of the hops in a list as ssh -J takes it. */
struct jump_hop {
    char *address;
    char *user;    /* or NULL */
    int port;      /* or 0 */
    char *earlier; /* the hops before it, or NULL */
};

/* Release `hop` whatever the result. */
bool jump_hop_parse(struct jump_hop *hop, const char *jump);
void jump_hop_release(struct jump_hop *hop);
