/* The start and the end of each host's output, up to a cap that is lower with more hosts. */
#pragma once

#include "commands/commands.h"

struct capture {
    struct buffer streams[2]; /* stdout and stderr */
    size_t cut_at[2];         /* where the middle of each is missing, or 0 */
    uint64_t dropped;
    bool marks_cut; /* in the text, for people; JSON gives its place instead */
};

void capture_take(struct capture *capture, size_t host_count, int fd, const char *data,
                  size_t size);

/* Moves the output into the host's JSON object, if there will be one. */
void capture_finish(struct capture *capture, struct invocation *invocation, size_t index);
