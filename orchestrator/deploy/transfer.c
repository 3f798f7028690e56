/* Sends each host the files of a tree that it lacks, straight from the controller. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/frame.h"
#include "common/sync.h"
#include "common/units.h"
#include "deploy/source.h"
#include "fleet/task.h"
#include "report/console.h"

enum {
    PIECE_SIZE = 4 * PROTOCOL_CHUNK,
    MAX_SENDING = 64, /* bounds memory; more at once would not be faster */
    WANT_SIZE = 12,
};

struct transfer {
    const struct source *source;
    struct fleet *fleet;
    struct buffer manifest_frame;
    struct upload *uploads;
    size_t count;
    size_t unfinished; /* tasks, and reads that outlive theirs */
    size_t sending;
    uint64_t bytes_wanted;
    uint64_t bytes_sent;
    double began;
};

struct upload {
    struct transfer *transfer;
    struct node *node;
    struct task *task;
    struct frame_splitter messages;
    size_t manifest_left;
    bool is_waiting; /* for its turn */
    bool is_sending;

    /* While `is_reading`, these belong to the reading thread. */
    bool is_reading;
    struct buffer wants;
    struct wire_reader wants_left;
    const struct manifest_entry *file;
    uint64_t offset;
    char *piece;
    size_t piece_size;
    const struct manifest_entry *unreadable;
};

static void advance(struct upload *upload);

static bool has_more(const struct upload *upload)
{
    return upload->file || wire_more(&upload->wants_left);
}

static void read_piece(void *context)
{
    struct upload *upload = context;
    const struct source *source = upload->transfer->source;
    upload->piece_size = 0;
    while (upload->piece_size < PIECE_SIZE && has_more(upload) && !upload->unreadable) {
        if (!upload->file) {
            upload->file = &source->manifest.entries[wire_get_u32(&upload->wants_left)];
            upload->offset = wire_get_u64(&upload->wants_left);
        }
        uint64_t left = upload->file->size - upload->offset;
        size_t size =
            left < PIECE_SIZE - upload->piece_size ? left : PIECE_SIZE - upload->piece_size;
        char *path = xformat("%s/%s", source->folder, upload->file->path);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || pread(fd, upload->piece + upload->piece_size, size, (off_t)upload->offset) !=
                          (ssize_t)size)
            upload->unreadable = upload->file;
        if (fd >= 0)
            close(fd);
        free(path);
        upload->piece_size += size;
        upload->offset += size;
        if (upload->offset == upload->file->size)
            upload->file = NULL;
    }
}

static void give_turns(struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->count && transfer->sending < MAX_SENDING; i++) {
        struct upload *upload = &transfer->uploads[i];
        if (!upload->is_waiting || !upload->task)
            continue;
        upload->is_waiting = false;
        upload->is_sending = true;
        transfer->sending++;
        task_expect_silence(upload->task, false);
        advance(upload);
    }
}

static void end_turn(struct upload *upload)
{
    if (!upload->is_sending)
        return;
    upload->is_sending = false;
    upload->transfer->sending--;
    give_turns(upload->transfer);
}

static void send_piece(void *context)
{
    struct upload *upload = context;
    struct transfer *transfer = upload->transfer;
    upload->is_reading = false;
    transfer->unfinished--;
    if (upload->task && upload->unreadable) {
        node_fail(upload->node, "setup-failed", "deploy again once it has stopped changing",
                  "%s/%s changed on the controller while it was being sent",
                  transfer->source->folder, upload->unreadable->path);
        task_stop(upload->task);
    } else if (upload->task) {
        task_write(upload->task, upload->piece, upload->piece_size);
        transfer->bytes_sent += upload->piece_size;
    }
    free(upload->piece);
    upload->piece = NULL;
    if (upload->unreadable || !has_more(upload))
        end_turn(upload);
    advance(upload);
}

static void advance(struct upload *upload)
{
    struct transfer *transfer = upload->transfer;
    const struct buffer *manifest = &transfer->manifest_frame;
    while (upload->task && upload->manifest_left && task_has_room(upload->task)) {
        size_t size = upload->manifest_left < PIECE_SIZE ? upload->manifest_left : PIECE_SIZE;
        task_write(upload->task, manifest->data + manifest->size - upload->manifest_left, size);
        upload->manifest_left -= size;
    }
    if (upload->task && upload->is_sending && !upload->is_reading && task_has_room(upload->task)) {
        upload->is_reading = true;
        upload->piece = xreallocarray(NULL, PIECE_SIZE, 1);
        transfer->unfinished++;
        fleet_offload(transfer->fleet, read_piece, send_piece, upload);
    }
}

static int take_wants(struct upload *upload, const struct frame *frame)
{
    const struct manifest *manifest = &upload->transfer->source->manifest;
    struct wire_reader wants = {frame->payload, frame->size, false};
    if (upload->wants.data || frame->size % WANT_SIZE)
        return -1;
    while (wire_more(&wants)) {
        uint32_t entry = wire_get_u32(&wants);
        uint64_t offset = wire_get_u64(&wants);
        if (entry >= manifest->count || manifest->entries[entry].type != ENTRY_FILE ||
            offset > manifest->entries[entry].size)
            return -1;
        upload->transfer->bytes_wanted += manifest->entries[entry].size - offset;
    }
    buffer_append(&upload->wants, frame->payload, frame->size);
    upload->wants_left = wire_read(&upload->wants);
    upload->is_waiting = true;
    task_expect_silence(upload->task, true);
    give_turns(upload->transfer);
    return 0;
}

static void on_output(void *context, const char *data, size_t size)
{
    struct upload *upload = context;
    size_t limit = upload->transfer->source->manifest.count * WANT_SIZE + 4096;
    struct frame frame;
    int found = 0;
    if (upload->node->status >= NODE_FAILED)
        return;
    frame_splitter_feed(&upload->messages, data, size);
    while (found >= 0 && (found = frame_splitter_next(&upload->messages, limit, &frame)) > 0) {
        if (frame.type == SYNC_ASK_MANIFEST)
            upload->manifest_left = upload->transfer->manifest_frame.size;
        else if (frame.type == SYNC_WANTS)
            found = take_wants(upload, &frame);
        else
            node_take_changes(upload->node, (struct wire_reader){frame.payload, frame.size, false});
    }
    if (found < 0) {
        node_fail(upload->node, "agent-failed", "", "the agent asked for files that do not exist");
        task_stop(upload->task);
    }
    advance(upload);
}

static void on_writable(void *context)
{
    advance(context);
}

static void on_ended(void *context, int status, const char *cause)
{
    struct upload *upload = context;
    char *doing = xformat("install %s", upload->transfer->source->description);
    if (status != TASK_DONE && upload->node->status < NODE_FAILED)
        task_blame(upload->node, doing, status, cause);
    free(doing);
    upload->task = NULL;
    upload->transfer->unfinished--;
    end_turn(upload);
}

static bool is_finished(void *context)
{
    const struct transfer *transfer = context;
    const char *what = transfer->source->description;
    double rate = (double)transfer->bytes_sent / (clock_seconds() - transfer->began);
    if (transfer->bytes_sent)
        console_phase_update(
            "%s: %s of %s, %s/s, %.0f s left", what, size_to_text(transfer->bytes_sent).text,
            size_to_text(transfer->bytes_wanted).text, size_to_text((uint64_t)rate).text,
            (double)(transfer->bytes_wanted - transfer->bytes_sent) / rate);
    else
        console_phase_update("%s: comparing", what);
    return transfer->unfinished == 0;
}

uint64_t source_distribute(struct operation *operation, const struct source *source)
{
    static const struct task_events events = {
        .output = on_output, .writable = on_writable, .ended = on_ended};
    struct transfer transfer = {
        .source = source, .fleet = operation->fleet, .began = clock_seconds()};
    struct buffer encoded = {0};
    manifest_encode(&source->manifest, false, &encoded);
    frame_put(&transfer.manifest_frame, SYNC_MANIFEST, 0, encoded.data, encoded.size);
    buffer_release(&encoded);

    struct buffer arguments = {0};
    wire_put_u8(&arguments, operation->dry_run);
    wire_put_u8(&arguments, operation->verify);
    wire_put_text(&arguments, source->description);
    wire_put_text(&arguments, source->store_name);
    wire_put_text(&arguments, source->link);
    buffer_append(&arguments, &source->digest, sizeof(source->digest));
    transfer.uploads = xcalloc(fleet_size(operation->fleet), sizeof(*transfer.uploads));
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        struct node *node = fleet_node(operation->fleet, i);
        if (!node_is_usable(node) || (source->is_for && !source->is_for(node, source->context)))
            continue;
        struct upload *upload = &transfer.uploads[transfer.count++];
        *upload = (struct upload){.transfer = &transfer, .node = node};
        upload->task = task_start(node, TASK_SYNC_TREE, &arguments, &events, upload);
        transfer.unfinished++;
    }
    fleet_wait(operation->fleet, is_finished, &transfer);

    for (size_t i = 0; i < transfer.count; i++) {
        frame_splitter_release(&transfer.uploads[i].messages);
        buffer_release(&transfer.uploads[i].wants);
    }
    free(transfer.uploads);
    buffer_release(&transfer.manifest_frame);
    buffer_release(&arguments);
    return transfer.bytes_sent;
}

static bool ask_prune(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    wire_put_u8(arguments, operation->dry_run);
    wire_put_u32(arguments, (uint32_t)operation->cluster->artifact_count);
    for (size_t i = 0; i < operation->cluster->artifact_count; i++)
        wire_put_text(arguments, operation->cluster->artifacts[i].name);
    return true;
}

void artifacts_prune(struct operation *operation)
{
    fleet_call(operation->fleet, &(struct fleet_call){TASK_PRUNE_TREES, "remove an old artifact",
                                                      ask_prune, .context = operation});
}
