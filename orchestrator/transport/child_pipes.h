/* A child process whose standard descriptors carry a stream: ssh, or srun. */
#pragma once

#include "stream.h"

enum {
    INPUT,
    OUTPUT,
    DIAGNOSTICS
};

/* The owner sets the first four. */
struct child_pipes {
    struct stream *stream;
    loop_callback_f ready; /* a descriptor is, or the child has exited */
    /* Gets what was read, and no bytes at the end. Returns false if the pipes are then gone. */
    bool (*take)(void *context, int index, const char *data, size_t size);
    void *context;

    struct child *child;
    struct watch *ends[3]; /* ours; each NULL once it has ended */
    bool has_exited;
    int status;
};

/* At first only diagnostics are awaited. Release the pipes also after a failure. */
int child_pipes_start(struct child_pipes *pipes, const struct string_list *arguments,
                      const struct string_list *variables, struct error *error);

/* Returns false if the pipes are gone. Once the child has exited, it reads all that is left. */
bool child_pipes_read(struct child_pipes *pipes, int index);

/* Sends some of the stream's backlog, after which the pipes may be gone. */
void child_pipes_write(struct child_pipes *pipes);
void child_pipes_notice_backlog(struct child_pipes *pipes);

/* Closes the descriptors, and kills the child unless it exits within `timeout_seconds`. */
void child_pipes_release(struct child_pipes *pipes, double timeout_seconds);
