/* The hosts' password. It goes to a new host only once that host's fingerprint has been shown. */
#pragma once

#include "base/prompt.h"
#include "common/buffer.h"

struct ssh_client;
struct ssh_stream;

/* The one question for all hosts, where the password is to be typed. */
struct password_question {
    struct buffer fingerprints; /* of the new hosts that wait, a line each */
    struct alarm *alarm;
    struct prompt *prompt;
    struct waitlist waiting;
    bool is_answered;
};

/*
 * Call before sending the password. If it returns false, call again when the stream wakes. Else the
 * stream's credentials hold the password, or NULL if none was typed.
 */
bool password_await(struct ssh_stream *stream);

/* Appends a line with the host's fingerprint, if that is new and has not been shown. */
void password_add_fingerprint(struct ssh_stream *stream, struct buffer *lines);

void password_release(struct ssh_client *client);
