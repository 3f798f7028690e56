/* What one login may offer, in order, and what has been spent. It outlasts reconnections. */
#pragma once

#include "base/prompt.h"
#include "common/buffer.h"
#include "keys/key_agent.h"
#include "keys/keyring.h"

#define SAFEGUARD_CERTIFICATE "a certificate"
#define SAFEGUARD_SECOND_FACTOR "a second factor"
#define SAFEGUARD_HARDWARE_KEY "a hardware key"
#define SAFEGUARD_OTHER "single sign-on"

struct ssh_client;
struct ssh_stream;

/* A key that the agent holds, or else one in `file`. */
struct credential {
    const struct public_key *public;    /* a certificate, if it is offered as one; may be absent */
    const struct public_key *agent_key; /* the one that signs; or NULL */
    struct key_file *file;
    const char *certificate_path; /* or NULL */
    bool is_proven;               /* this host took it last time, or the previous host did */
    bool is_spent;
};

struct credentials {
    bool is_planned;
    struct credential *keys;
    size_t key_count;
    size_t named_count;    /* the first ones, which the user or an earlier login pointed to */
    const char *password;  /* or NULL; empty until password_await, if it is to be typed */
    const char *safeguard; /* see struct stream_login */
    bool password_is_spent;
    bool cluster_key_was_refused; /* although the target should have it */
    bool has_low_attempt_limit;   /* the host hung up on a few keys from the system's ssh */
    char *methods;                /* the ones that the host takes, once it has said */
};

/* Fills the stream's credentials. Its agent, if it has one, must be ready. */
void credentials_plan(struct ssh_stream *stream);

/* `means` is the fingerprint of the key that logged in. */
void credentials_note_accepted(struct ssh_stream *stream, const char *means);

bool credential_is(const struct credential *key, const char *fingerprint);
bool credentials_have_key(const struct credentials *credentials, const char *fingerprint);

/* The first key not yet spent, or NULL. */
struct credential *credentials_next_key(const struct credentials *credentials);

/* Whether `key` is the cluster's, on a target that should have it. */
bool credential_is_installed(const struct ssh_stream *stream, const struct credential *key);

/* True also while the host has not said. */
bool credentials_host_takes(const struct credentials *credentials, const char *method);
bool credentials_can_use_password(const struct credentials *credentials);
void credentials_set_methods(struct credentials *credentials, const char *methods);

NEVER_NULL const char *credential_name(const struct credential *credential);

void credentials_release(struct credentials *credentials);

/* The hosts' password. It goes to a new host only once that host's fingerprint has been shown. */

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
