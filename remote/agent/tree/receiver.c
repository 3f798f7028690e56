#include "receiver.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/frame.h"
#include "fetcher.h"
#include "relay.h"

enum {
    RECEIVER_WRONG_HASH = 1,
    MAX_COMMAND = 1 << 20,
};

static int open_file(struct receiver *receiver, const struct manifest_entry *entry,
                     const char *path, struct error *error)
{
    receiver->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    receiver->hash = sha256_begin();
    bool resumes = receiver->wants[receiver->next].offset > 0;
    if (receiver->file < 0 ||
        (resumes && sha256_add_file(receiver->hash, receiver->file, task_still_working) < 0))
        return error_errno(error, "cannot store %s", entry->path);
    return 0;
}

static int close_file(struct receiver *receiver, const struct manifest_entry *entry,
                      const char *path, struct error *error)
{
    struct digest digest = sha256_end(receiver->hash);
    receiver->hash = NULL;
    if (close(receiver->file) < 0)
        return error_errno(error, "cannot store %s", entry->path);
    if (digest_compare(&digest, &entry->digest) == 0) {
        receiver->next++;
        return 0;
    }
    unlink(path);
    receiver->wants[receiver->next].offset = 0;
    receiver->left += entry->size;
    error_format(error, "%s arrived with another hash", entry->path);
    return RECEIVER_WRONG_HASH;
}

/* Returns -1 on failure. After RECEIVER_WRONG_HASH that file is wanted again from its start. */
static int receiver_take(struct receiver *receiver, const char *data, size_t size,
                         struct error *error)
{
    while (receiver->next < receiver->count) {
        struct sync_want *want = &receiver->wants[receiver->next];
        const struct manifest_entry *entry = &receiver->tree->wanted.entries[want->entry];
        size_t piece = entry->size - want->offset < size ? entry->size - want->offset : size;
        if (piece == 0 && want->offset < entry->size)
            break;
        AUTO_FREE char *path = tree_incoming_path(receiver->tree, entry);
        if (!receiver->hash && open_file(receiver, entry, path, error) < 0)
            return -1;
        if (write_all(receiver->file, data, piece) < 0)
            return error_errno(error, "cannot store %s", entry->path);
        sha256_add(receiver->hash, data, piece);
        data += piece;
        size -= piece;
        want->offset += piece;
        receiver->left -= piece;
        int result = want->offset == entry->size ? close_file(receiver, entry, path, error) : 0;
        if (result)
            return result;
    }
    return 0;
}

/* How far into the tree, by its files' sizes, everything is here. */
static uint64_t receiver_position(struct receiver *receiver)
{
    const struct manifest *wanted = &receiver->tree->wanted;
    const struct sync_want *want =
        receiver->next < receiver->count ? &receiver->wants[receiver->next] : NULL;
    while (receiver->passed_entries < (want ? want->entry : wanted->count))
        receiver->passed_bytes += wanted->entries[receiver->passed_entries++].size;
    return receiver->passed_bytes + (want ? want->offset : 0);
}

/* As in SYNC_WANTS. */
static void receiver_encode_wants(const struct receiver *receiver, struct buffer *out)
{
    for (size_t i = receiver->next; i < receiver->count; i++)
        sync_want_put(out, &receiver->wants[i]);
}

struct gathering {
    struct receiver *receiver;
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

static void close_route(struct gathering *gathering)
{
    fetcher_stop(&gathering->fetcher);
    gathering->is_straight = false;
}

static void give_up_route(struct gathering *gathering, bool is_wrong_hash, const char *cause)
{
    close_route(gathering);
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
    give_up_route(gathering, true, error->text);
    return 0;
}

static int read_peer(struct gathering *gathering, bool is_ready, struct error *error)
{
    struct span bytes;
    if (fetcher_advance(&gathering->fetcher, is_ready, &bytes, error) == 0)
        return bytes.size ? take(gathering, bytes.data, bytes.size, error) : 0;
    give_up_route(gathering, false, error->text);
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
    struct tls_key key = {{0}};
    if (frame->type != SYNC_STRAIGHT)
        wire_get_bytes(&arguments, &key, sizeof(key));
    if (frame->type == SYNC_SERVE) {
        wire_put_u32(&answer,
                     relay_serve(gathering->receiver->tree, wire_get_text(&arguments), &key));
        send_message(gathering, SYNC_SERVING, &answer);
        return 0;
    }
    close_route(gathering);
    gathering->route = frame->id;
    receiver_encode_wants(gathering->receiver, &answer);
    if (frame->type == SYNC_STRAIGHT) {
        gathering->is_straight = true;
        send_message(gathering, SYNC_WANTS, &answer);
    } else if (fetcher_start(&gathering->fetcher, &answer, sync_peer_get(&arguments), &key, error) <
               0) {
        give_up_route(gathering, false, error->text);
    }
    return 0;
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
    while (frame_splitter_next(commands, MAX_COMMAND, &frame) > 0)
        if (take_command(gathering, &frame, error) < 0)
            return -1;
    return 0;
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
        struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, fetcher_pollfd(&gathering.fetcher)};
        poll(fds, COUNT_OF(fds), SYNC_PROGRESS_MS);
        result = read_peer(&gathering, fds[1].revents, error);
        if (result == 0 && fds[0].revents)
            result = read_controller(&gathering, &commands, error);
        bool is_due = clock_seconds() - gathering.last_sent >= SYNC_PROGRESS_MS / 1e3;
        if (!receiver->left || (is_due && receiver->left != gathering.left_sent))
            send_progress(&gathering);
    }
    close_route(&gathering);
    return result;
}
