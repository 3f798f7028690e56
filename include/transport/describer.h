/* What the ssh configuration makes of a target. It blocks, and contacts nobody. */
#pragma once

#include "transport/client.h"

struct ssh_describer;

/* Of the options, it reads `ignore_user_setup` and `timeout_seconds`. */
struct ssh_describer *ssh_describer_create(const struct ssh_client_options *options,
                                           struct error *error);
void ssh_describer_destroy(struct ssh_describer *describer);

/* The user and port that a login would use. The caller frees `*user`. */
void ssh_describe(struct ssh_describer *describer, const struct ssh_target *target, char **user,
                  int *port);
