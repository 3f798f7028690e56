/* How to reach one host: its target, then what `ssh -G` printed, then ssh's defaults. */
#pragma once

#include "common/string_list.h"
#include "transport/ssh.h"

enum {
    SSH_DEFAULT_PORT = 22
};

/* Whoever runs the controller. */
struct local_user {
    char *name;
    char *home;         /* $HOME */
    char *account_home; /* from passwd, where OpenSSH looks */
    bool ignores_setup; /* use none of the user's or the system's ssh files */
};

/* Strings other than the first two may be NULL. */
struct settings {
    char *host_name;
    char *user;
    int port;
    int address_family;
    char *jump;
    char *host_key_alias;
    char *agent_socket;
    bool identities_only;
    bool strict_host_keys;
    struct string_list identity_files;
    bool names_identity_files; /* they are not ssh's defaults */
    struct string_list certificate_files;
    struct string_list known_hosts_files;
    char *key_exchanges;
    char *ciphers;
    char *macs;
    char *host_key_algorithms;
    const char *foreign_option;   /* one that only the system's ssh can obey */
    struct string_list overrides; /* for options that are too new to pass to every ssh */
};

void local_user_init(struct local_user *local, bool ignores_setup);
void local_user_release(struct local_user *local);

/* `dump` is the output of `ssh -G`, or empty. If `is_shared`, it was made for another host. */
void settings_init(struct settings *settings, const struct stream_target *target,
                   const struct local_user *local, const char *dump, bool is_shared);
void settings_release(struct settings *settings);
