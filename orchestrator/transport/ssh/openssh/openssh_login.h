/* One run of the system's ssh up to its login: its log, its questions, and why it failed. */
#pragma once

#include "askpass.h"
#include "openssh_command.h"
#include "openssh_log.h"

struct openssh_login {
    struct ssh_stream *stream;
    struct openssh_command command;
    struct openssh_log log;
    struct askpass *askpass;
    struct prompt *prompt;
    struct buffer diagnostics; /* a ProxyCommand's complaints, or the host's banner */
    unsigned steps_seen;
};

/* Acts on the log and on questions. After PROGRESS_FAILED the backend is gone. */
enum progress openssh_login_advance(struct openssh_login *login, int ssh_id);

/* ssh has exited without logging in: ends the stream, or has it try again. */
void openssh_login_fail(struct openssh_login *login);

/* Frees all but the log. */
void openssh_login_finish(struct openssh_login *login);
