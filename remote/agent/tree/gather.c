#include "gather.h"

#include <poll.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/frame.h"
#include "relay.h"

enum {
    MAX_COMMAND = 1 << 20
};

struct gathering {
    struct receiver *receiver;
    struct tls_key key;
    struct fetcher fetcher;
    uint32_t route;
    bool is_straight;
    double last_sent;
    uint64_t left_sent;
};

static void send_message(const struct gathering *gathering, enum sync_message type,
                         struct buffer *payload)
{
    frame_write(STDOUT_FILENO, (uint8_t)type, gathering->route, payload->data, payload->size);
    buffer_release(payload);
}

static void send_progress(struct gathering *gathering)
{
    struct buffer payload = {0};
    sync_progress_put(&payload, &(struct sync_progress){gathering->receiver->left,
                                                        receiver_position(gathering->receiver)});
    send_message(gathering, SYNC_PROGRESS, &payload);
    gathering->last_sent = clock_seconds();
    gathering->left_sent = gathering->receiver->left;
}

static void close_route(struct gathering *gathering, struct error *cause)
{
    fetcher_stop(&gathering->fetcher, cause);
    gathering->is_straight = false;
}

static void send_stall(struct gathering *gathering, bool is_wrong_hash, const char *cause)
{
    struct buffer payload = {0};
    sync_stall_put(&payload, &(struct sync_stall){is_wrong_hash, cause});
    send_progress(gathering);
    send_message(gathering, SYNC_STALLED, &payload);
}

static int take(struct gathering *gathering, const char *data, size_t size, struct error *error)
{
    int result = receiver_take(gathering->receiver, data, size, error);
    relay_announce();
    if (result != RECEIVER_WRONG_HASH)
        return result;
    close_route(gathering, &(struct error){0});
    send_stall(gathering, true, error->text);
    return 0;
}

static int read_peer(struct gathering *gathering, struct error *error)
{
    static char block[1 << 18];
    ssize_t got = read(gathering->fetcher.bytes, block, sizeof(block));
    if (got > 0)
        return take(gathering, block, (size_t)got, error);
    close_route(gathering, error);
    send_stall(gathering, false, error->text);
    return 0;
}

static int take_command(struct gathering *gathering, const struct frame *frame, struct error *error)
{
    struct wire_reader arguments = {frame->payload, frame->size, false};
    AUTO(buffer) answer = {0};
    if (frame->type == SYNC_DATA)
        return gathering->is_straight && frame->id == gathering->route
                   ? take(gathering, frame->payload, frame->size, error)
                   : 0;
    if (frame->type == SYNC_SERVE) {
        wire_get_bytes(&arguments, &gathering->key, sizeof(gathering->key));
        wire_put_u32(&answer, relay_serve(gathering->receiver->tree, wire_get_text(&arguments),
                                          &gathering->key));
        send_message(gathering, SYNC_SERVING, &answer);
        return 0;
    }
    close_route(gathering, error);
    gathering->route = frame->id;
    receiver_encode_wants(gathering->receiver, &answer);
    if (frame->type == SYNC_STRAIGHT) {
        gathering->is_straight = true;
        send_message(gathering, SYNC_WANTS, &answer);
        return 0;
    }
    return fetcher_start(&gathering->fetcher, &answer, sync_peer_get(&arguments), &gathering->key,
                         error);
}

static int read_controller(struct gathering *gathering, struct frame_splitter *commands,
                           struct error *error)
{
    static char block[1 << 18];
    ssize_t got = read(STDIN_FILENO, block, sizeof(block));
    if (got <= 0)
        return error_set(error, "the transfer broke off");
    frame_splitter_feed(commands, block, (size_t)got);
    struct frame frame;
    int result = 0;
    while (result == 0 && frame_splitter_next(commands, MAX_COMMAND, &frame) > 0)
        result = take_command(gathering, &frame, error);
    return result;
}

int tree_gather(struct receiver *receiver, struct error *error)
{
    struct gathering gathering = {.receiver = receiver};
    AUTO(frame_splitter) commands = {0};
    int result =
        receiver_take(receiver, "", 0, error) == 0 ? 0 : -1; /* empty files need no route */
    if (result < 0 || receiver->left == 0)
        return result;
    send_progress(&gathering);
    while (result == 0 && receiver->left) {
        struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0},
                               {gathering.fetcher.pid ? gathering.fetcher.bytes : -1, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), SYNC_PROGRESS_MS);
        if (fds[1].revents)
            result = read_peer(&gathering, error);
        if (result == 0 && fds[0].revents)
            result = read_controller(&gathering, &commands, error);
        bool is_due = clock_seconds() - gathering.last_sent >= SYNC_PROGRESS_MS / 1e3;
        if (!receiver->left || (is_due && receiver->left != gathering.left_sent))
            send_progress(&gathering);
    }
    close_route(&gathering, &(struct error){0});
    return result;
}
