/* The transport that logs in, by libssh2 or the system's ssh; and OpenSSH's files. */
#pragma once

#include "common/buffer.h"
#include "transport/transport.h"

struct ssh_options {
    const char *cluster_key;   /* a private key's path, or NULL */
    bool cluster_key_forwards; /* else it is not offered to jump hosts */
    const char *known_hosts;   /* trusted beside the user's files; new keys are added here */
    const char *last_logins;   /* where to note how each host let us in; may be NULL */
    bool record_new_keys;      /* false: a new key is accepted for this command, and not stored */
    bool strict_host_keys;
    bool ignore_user_setup; /* for the lab: no ssh_config, agent, default keys or known_hosts */
    const char *password;   /* or NULL */
    bool asks_password;     /* on the terminal, when a host first wants it */
    char **typed_password;  /* gets a copy of the answer; may be NULL */
    bool password_variable_is_unset;
    void (*notify)(const char *line); /* for the user to see; may be NULL */
};

/* Copies the options. */
struct transport *ssh_transport_create(const struct transport_options *common,
                                       const struct ssh_options *options, struct error *error);

/* main calls this first: true if ssh started this program to fetch a password or a connection. */
bool ssh_answer_askpass(int argc, char **argv);

/*
 * Makes an Ed25519 key at `path` (mode 0600) and `path`.pub unless it exists; of two racing callers
 * both get the same key. Returns the public key as "ssh-ed25519 BASE64".
 */
char *ssh_key_ensure(const char *path, struct error *error);

/*
 * Appends `text` as one argument in a line of ssh_config or sshd_config. `takes_tokens` is for the
 * options in which ssh replaces % tokens.
 */
void ssh_config_quote(struct buffer *out, const char *text, bool takes_tokens);

/* Says what the ssh configuration makes of a target. It blocks, and contacts nobody. */
struct ssh_describer *ssh_describer_create(bool ignore_user_setup, double timeout_seconds,
                                           struct error *error);
void ssh_describer_destroy(struct ssh_describer *describer);

/* The user and port that a login would use. The caller frees `*user`. */
void ssh_describe(struct ssh_describer *describer, const struct stream_target *target, char **user,
                  int *port);
