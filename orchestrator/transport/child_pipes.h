/* A child process whose standard descriptors carry a stream: ssh, or srun. */
#pragma once

#include "ssh/client.h"

enum {
    INPUT,
    OUTPUT,
    DIAGNOSTICS
};

/* The owner sets the first four. */
struct carrier {
    struct ssh_stream *stream;
    loop_callback_f ready; /* a descriptor is, or the child has exited */
    /* Gets what was read, and no bytes at the end. Returns false if the carrier is then gone. */
    bool (*take)(void *context, int index, const char *data, size_t size);
    void *context;

    struct child *child;
    struct watch *ends[3]; /* ours; each NULL once it has ended */
    bool has_exited;
    int status;
};

/* At first only diagnostics are awaited. Release the carrier also after a failure. */
int carrier_start(struct carrier *carrier, const struct string_list *arguments,
                  const struct string_list *variables, struct error *error);

/* Returns false if the carrier is gone. Once the child has exited, it reads all that is left. */
bool carrier_read(struct carrier *carrier, int index);

/* Sends some of the stream's backlog, after which the carrier may be gone. */
void carrier_write(struct carrier *carrier);
void carrier_notice_backlog(struct carrier *carrier);

/* Closes the descriptors, and kills the child unless it exits within `patience_seconds`. */
void carrier_release(struct carrier *carrier, double patience_seconds);
