/* Each host's output, kept up to a cap that shrinks as the hosts grow in number. */
#pragma once

#include "commands.h"

struct capture {
    struct buffer streams[2]; /* stdout and stderr */
    uint64_t dropped;
};

void capture_take(struct capture *capture, size_t host_count, int fd, const char *data,
                  size_t size);

/* Moves the output into the host's JSON object, if there will be one. */
void capture_finish(struct capture *capture, struct invocation *invocation, size_t index);
