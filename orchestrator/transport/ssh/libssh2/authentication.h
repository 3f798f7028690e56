/* Offers a login's credentials on one libssh2 connection, whose host key has been verified. */
#pragma once

#include "../client.h"
#include "connection.h"

enum attempt_kind {
    ATTEMPT_NONE,
    ATTEMPT_METHODS,
    ATTEMPT_KEY,            /* signed by the agent or by us, or only shown to see if it is wanted */
    ATTEMPT_UNLOCK,         /* the key is wanted, and its passphrase is being asked for */
    ATTEMPT_KEY_TEXT,       /* decrypted and signed by libssh2, where there is no ssh-keygen */
    ATTEMPT_AWAIT_PASSWORD, /* it is wanted, and may have to be typed first */
    ATTEMPT_PASSWORD,
    ATTEMPT_INTERACTIVE,
};

struct authentication {
    struct ssh_stream *stream;
    struct connection *connection; /* its context must be this struct */
    enum attempt_kind attempt;
    struct credential *key;
    struct key_agent_request *signing;
    bool key_needs_unlocking;
    bool failed_to_sign;
    struct credential *passed_key; /* the host took it, and wanted more */
    bool has_waited_for_user;      /* for longer, maybe, than sshd waits */
    char *question;                /* an interactive one that we cannot answer */
    int refusals;
};

/* Why libssh2 cannot offer the key, or NULL if it can. */
const char *authentication_obstacle(const struct credential *key);

/* The next key that is libssh2's to offer, or NULL. */
struct credential *authentication_next_key(const struct ssh_stream *stream);

/* After PROGRESS_FAILED the backend is gone: the stream has ended, or is trying another way. */
enum progress authentication_advance(struct authentication *authentication);

/* True while it waits for the agent or the user, and reads nothing from the host. */
bool authentication_is_paused(const struct authentication *authentication);
void authentication_release(struct authentication *authentication);
