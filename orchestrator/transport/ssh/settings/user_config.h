/* The user's and the system's ssh_config, as the system's ssh evaluates them. */
#pragma once

#include "base/child.h"
#include "settings.h"

struct user_config;

/* The arguments must outlive it. Without `ssh_program` no configuration applies. */
NEVER_NULL struct user_config *user_config_create(struct uv_loop_s *loop, struct children *children,
                                                  const struct local_user *local,
                                                  const char *ssh_program, double timeout_seconds);

/* Fills `settings` unless it is waiting; after a failure, with defaults. */
enum progress user_config_resolve(struct user_config *config, const struct stream_target *target,
                                  struct waiter *waiter, struct settings *settings,
                                  struct error *error);

/* Begins a command line with ssh and the options that make it read the same configuration. */
void user_config_begin_command(const struct user_config *config, const struct stream_target *target,
                               struct string_list *arguments);

void user_config_destroy(struct user_config *config);
