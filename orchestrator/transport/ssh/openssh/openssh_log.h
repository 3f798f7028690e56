/* What the system's ssh says about a login, in its log at level DEBUG1 or DEBUG2. No I/O. */
#pragma once

#include <stdbool.h>

#include "../first_login.h"
#include "common/buffer.h"
#include "common/string_list.h"

/* In rising order of weight: a later line never hides a weightier trouble. */
enum openssh_trouble {
    TROUBLE_NONE,
    TROUBLE_DROPPED, /* before the host spoke SSH */
    TROUBLE_NOT_SSH,
    TROUBLE_UNKNOWN_NAME,
    TROUBLE_CONNECT,
    TROUBLE_NO_ALGORITHM,
    TROUBLE_COMMAND_REFUSED,
    TROUBLE_DENIED,
    TROUBLE_TOO_MANY_ATTEMPTS,
    TROUBLE_KEY_REJECTED,
    TROUBLE_KEY_UNKNOWN,
    TROUBLE_KEY_CHANGED,
    TROUBLE_KEY_REVOKED,
};

/* A zeroed log is empty. Its strings are NULL until ssh has said them. */
struct openssh_log {
    struct buffer partial_line;
    unsigned step_count; /* grows as the login gets on, a bounded number of times */
    bool is_connected;
    bool offered_key;
    bool key_was_wanted;
    bool is_logged_in; /* and a ControlMaster is listening */
    bool started_command;
    bool command_exited;
    const char *key_safeguard; /* of the last key that was wanted */
    const char *safeguard;     /* see struct stream_login */
    char *fingerprint;
    char *wanted_key;                /* its fingerprint */
    struct string_list offered_keys; /* likewise, without certificates */
    enum server_kind server;
    struct proposal proposal; /* only at DEBUG2 */
    char *methods;
    char *greeting; /* a line that came in place of SSH's */
    char *last_error;
    enum openssh_trouble trouble;
};

/* Passes each line that is not mere debugging to `notice`. */
void openssh_log_feed(struct openssh_log *log, const char *data, size_t size,
                      void (*notice)(void *context, const char *line), void *context);
void openssh_log_release(struct openssh_log *log);
