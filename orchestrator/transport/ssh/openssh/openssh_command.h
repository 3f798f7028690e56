/* The command line for one run of the system's ssh, and the files in memory that it names. */
#pragma once

#include "../client.h"

enum {
    FEW_KEYS = DEFAULT_ATTEMPT_LIMIT - 2, /* leaves room for a password and a key from ssh_config */
    KEY_LIMIT = 64,                       /* ssh takes 100, with those of ssh_config */
};

struct openssh_command {
    struct string_list arguments;
    int *files;
    size_t file_count;
    int known_hosts_fd;      /* one of `files`; ssh appends a new host's key to it */
    size_t known_hosts_size; /* before that */
    struct credential *keys[KEY_LIMIT];
    size_t key_count;
};

/* Spends the next few of the stream's credentials. Release `command` whatever the result. */
int openssh_command_build(struct openssh_command *command, struct ssh_stream *stream, int log_fd,
                          struct error *error);

/* Returns false unless ssh has added a key. */
bool openssh_command_new_host_key(const struct openssh_command *command, struct public_key *key);

void openssh_command_release(struct openssh_command *command);
