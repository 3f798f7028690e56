#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

size_t polls_add(struct polls *polls, int fd, short events)
{
    *APPEND(polls->fds, polls->count) = (struct pollfd){fd, events, 0};
    return polls->count - 1;
}

bool polls_woke(const struct polls *polls, size_t slot)
{
    return slot < polls->count && polls->fds[slot].revents;
}

void polls_release(struct polls *polls)
{
    free(polls->fds);
}

void channel_open(struct channel *channel, int input, int output)
{
    fcntl(input, F_SETFL, O_NONBLOCK);
    fcntl(output, F_SETFL, O_NONBLOCK);
    *channel = (struct channel){true, input, output, .slot = SIZE_MAX};
}

void channel_close(struct channel *channel)
{
    if (!channel->is_open)
        return;
    close(channel->input);
    if (channel->output != channel->input)
        close(channel->output);
    frame_splitter_release(&channel->inbox);
    buffer_release(&channel->outbox);
    *channel = (struct channel){0};
}

void channel_write(struct channel *channel, const void *data, size_t size)
{
    if (channel->is_open)
        buffer_append(&channel->outbox, data, size);
}

void channel_send(struct channel *channel, uint8_t type, uint32_t id, const void *payload,
                  size_t size)
{
    if (channel->is_open)
        frame_put(&channel->outbox, type, id, payload, size);
}

size_t channel_backlog(const struct channel *channel)
{
    return channel->outbox.size - channel->sent;
}

/* After a failure the input still has what the other side said last, and then its end. */
static void flush(struct channel *channel)
{
    ssize_t sent =
        write(channel->output, channel->outbox.data + channel->sent, channel_backlog(channel));
    if (sent < 0 && errno == EAGAIN)
        return;
    channel->sent = sent < 0 ? channel->outbox.size : channel->sent + (size_t)sent;
    if (channel->sent * 2 >= channel->outbox.size)
        buffer_consume(&channel->outbox, TAKE(channel->sent));
}

void channel_watch(struct channel *channel, struct polls *polls)
{
    if (!channel->is_open)
        return;
    if (channel_backlog(channel))
        flush(channel);
    channel->slot = polls_add(polls, channel->input, POLLIN);
    if (channel_backlog(channel))
        polls_add(polls, channel->output, POLLOUT);
}

bool channel_read(struct channel *channel, const struct polls *polls)
{
    static char chunk[1 << 17];
    if (!channel->is_open || !polls_woke(polls, channel->slot))
        return false;
    ssize_t got = read(channel->input, chunk, sizeof(chunk));
    if (got > 0)
        frame_splitter_feed(&channel->inbox, chunk, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        channel_close(channel);
    return got > 0;
}

bool channel_next(struct channel *channel, size_t limit, struct frame *frame)
{
    int found = frame_splitter_next(&channel->inbox, limit, frame);
    if (found < 0)
        channel_close(channel);
    return found > 0;
}
