/* Key and certificate files, each read once and unlocked once for all hosts. */
#pragma once

#include "base/child.h"
#include "base/prompt.h"
#include "private_key.h"

struct keyring;

enum key_state {
    KEY_MISSING,     /* unreadable, or no key; `problem` says which */
    KEY_PUBLIC_ONLY, /* a certificate, or the name of a key in the agent */
    KEY_LOCKED,
    KEY_READY,
    KEY_GIVEN_UP, /* no passphrase could be had; `problem` says why */
};

struct key_file {
    char *path;
    enum key_state state;
    char *problem;
    struct buffer text;
    struct private_key key; /* its public half may be absent */
    char *passphrase;       /* once it has been asked for */
    bool needs_copy;        /* give the system's ssh `text` instead of `path` */
    struct unlocking *unlocking;
};

NEVER_NULL struct keyring *keyring_create(struct uv_loop_s *loop, struct children *children,
                                          struct terminal *terminal);
NEVER_NULL struct key_file *keyring_load(struct keyring *keyring, const char *path);

/* Asks for a locked key's passphrase. Returns true once the key has left that state. */
bool keyring_unlock(struct keyring *keyring, struct key_file *file, struct waiter *waiter);

void keyring_destroy(struct keyring *keyring);
