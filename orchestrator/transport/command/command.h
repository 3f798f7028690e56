/* A transport that runs a program for each stream, such as srun. It knows no keys and no logins. */
#pragma once

#include "../stream.h"

/* A program that runs its last arguments on a host, and passes on their input and output. */
struct launcher {
    /* Whether it knows enough to add arguments. If not, it wakes the stream's waiter later. */
    bool (*is_ready)(void *state, struct stream *stream);
    /* The arguments before the command's, and the variables as for child_start. */
    void (*add_arguments)(void *state, const char *address, struct string_list *arguments,
                          struct string_list *variables);
    /* Whether what it printed says that it ended the command, rather than the command itself. */
    bool (*has_aborted)(const char *complaints);
    void (*destroy)(void *state);
    const char *preamble;   /* shell commands that run first, each ending in "; " */
    double leaving_seconds; /* for it to exit by itself once its input has ended */

    /* For messages. */
    const char *not_started;
    const char *aborted;
    const char *host_fix;
    const char *controller_fix;
};

/* Owns `state`. */
NEVER_NULL struct transport *command_transport_create(const struct transport_options *options,
                                                      const struct launcher *launcher, void *state);
