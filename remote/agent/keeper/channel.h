/* Frames on non-blocking descriptors, for a loop that must never wait for one of them. */
#pragma once

#include <poll.h>

#include "common/frame.h"

/* What one turn of the loop waits for. */
struct polls {
    struct pollfd *fds;
    size_t count;
};

/* Returns its slot, for polls_woke. */
size_t polls_add(struct polls *polls, int fd, short events);
bool polls_woke(const struct polls *polls, size_t slot);
void polls_release(struct polls *polls);

/* A zeroed one is closed. */
struct channel {
    bool is_open;
    int input; /* these two may be one socket */
    int output;
    struct frame_splitter inbox;
    struct buffer outbox;
    size_t sent;
    size_t slot;
};

void channel_open(struct channel *channel, int input, int output);
void channel_close(struct channel *channel);

/* Both do nothing on a closed channel. */
void channel_write(struct channel *channel, const void *data, size_t size);
void channel_send(struct channel *channel, uint8_t type, uint32_t id, const void *payload,
                  size_t size);
size_t channel_backlog(const struct channel *channel);

/* Before the wait: writes what it can. */
void channel_watch(struct channel *channel, struct polls *polls);

/* After the wait: reads, closes the channel at its end, and returns whether anything came. */
bool channel_read(struct channel *channel, const struct polls *polls);

/* A frame above `limit` closes the channel. */
bool channel_next(struct channel *channel, size_t limit, struct frame *frame);
