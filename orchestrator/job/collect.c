/* The controller's side of common/collect.h. */
#include "job/collect.h"

#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/units.h"
#include "common/untrusted.h"
#include "fleet/task.h"
#include "landing.h"

enum {
    WINDOW = 1 << 20,
    MAX_PATH = 4096,
    MAX_QUOTE = 300,
    TOLD_COMPLAINTS = 3, /* of each kind, for each host */
};

struct listed_file {
    struct collect_entry entry; /* owns its path */
    struct collect_have have;
    bool is_whole;
};

struct receiver {
    struct collected *host;
    struct findings *findings;
    struct landing landing;
    struct task *task;
    struct frame_splitter frames;
    bool has_given_up;
    size_t complaints[2];

    struct listed_file *batch;
    size_t batch_count;
    bool is_examining;
    bool is_batch_closed;

    struct listed_file *file; /* the one that is arriving, or NULL */
    int fd;                   /* -1 if it was here already */
    uint64_t offset;
    struct sha256 *hash;
};

static void complain(struct receiver *receiver, bool is_error, const char *text)
{
    AUTO_FREE char *line = untrusted_to_line(text, MAX_QUOTE);
    const char *host = receiver->host->node->host->name;
    size_t count = ++receiver->complaints[is_error];
    if (count > TOLD_COMPLAINTS)
        console_note(VERBOSITY_VERBOSE, "%s: %s", host, line);
    if (count <= TOLD_COMPLAINTS + 1)
        findings_add(receiver->findings, is_error ? SEVERITY_ERROR : SEVERITY_WARNING,
                     FINDING_NOT_COLLECTED, host,
                     is_error ? "collect again, which goes on from where this stopped" : "", "%s",
                     count <= TOLD_COMPLAINTS ? line : "more files are affected; -v names them");
}

static void close_file(struct receiver *receiver)
{
    if (!receiver->file)
        return;
    if (receiver->fd >= 0)
        close(receiver->fd);
    sha256_end(receiver->hash);
    receiver->file = NULL;
}

static void release_batch(struct receiver *receiver)
{
    close_file(receiver);
    for (size_t i = 0; i < receiver->batch_count; i++)
        free((char *)receiver->batch[i].entry.path);
    free(TAKE(receiver->batch));
    receiver->batch_count = 0;
    receiver->is_batch_closed = false;
}

static int refuse(struct error *error)
{
    return error_set(error, "the host sent something other than its files");
}

static int take_entry(struct receiver *receiver, uint8_t type, struct collect_entry entry,
                      struct error *error)
{
    if (strlen(entry.path) > MAX_PATH || !landing_takes_path(entry.path))
        return error_set(error, "the host sent the name \"%.200s\", which has no place in %s",
                         entry.path, receiver->landing.path);
    if (receiver->is_batch_closed)
        release_batch(receiver);
    if (landing_open(&receiver->landing, error) < 0)
        return -1;
    if (type == COLLECT_FOLDER)
        return landing_make_folder(&receiver->landing, entry.path, error);
    if (type == COLLECT_LINK && landing_takes_link(entry.path, entry.target))
        return landing_make_link(&receiver->landing, entry.path, entry.target, error);
    if (type == COLLECT_LINK) {
        AUTO_FREE char *text =
            xformat("%s: this link is left out, since it leads to %s", entry.path, entry.target);
        complain(receiver, false, text);
        return 0;
    }
    if (receiver->batch_count == COLLECT_BATCH)
        return refuse(error);
    entry.path = xstrdup(entry.path);
    entry.target = NULL;
    APPEND(receiver->batch, receiver->batch_count)->entry = entry;
    return 0;
}

static void examine_batch(void *context)
{
    struct receiver *receiver = context;
    for (struct listed_file *file = receiver->batch; file < receiver->batch + receiver->batch_count;
         file++)
        file->have = landing_examine(&receiver->landing, &file->entry, &file->is_whole);
}

static void answer(void *context)
{
    struct receiver *receiver = context;
    AUTO(buffer) haves = {0};
    AUTO(buffer) frame = {0};
    receiver->is_examining = false;
    if (!receiver->task)
        return;
    for (size_t i = 0; i < receiver->batch_count; i++)
        collect_have_put(&haves, &receiver->batch[i].have);
    frame_put(&frame, 0, 0, haves.data, haves.size);
    task_write(receiver->task, frame.data, frame.size);
    task_expect_silence(receiver->task, false);
}

static int begin_file(struct receiver *receiver, uint32_t place, uint64_t offset,
                      struct error *error)
{
    if (!receiver->is_batch_closed || receiver->file || place >= receiver->batch_count)
        return refuse(error);
    struct listed_file *file = &receiver->batch[place];
    if (offset && offset != file->have.size)
        return refuse(error);
    bool is_here = file->is_whole && offset == file->entry.size;
    receiver->fd =
        is_here ? -1 : landing_begin_file(&receiver->landing, file->entry.path, offset, error);
    if (!is_here && receiver->fd < 0)
        return -1;
    receiver->file = file;
    receiver->offset = offset;
    receiver->hash = sha256_begin();
    return 0;
}

static int take_data(struct receiver *receiver, const struct frame *frame, struct error *error)
{
    if (!receiver->file || frame->size > receiver->file->entry.size - receiver->offset)
        return refuse(error);
    if (write_all(receiver->fd, frame->payload, frame->size) < 0)
        return error_errno(error, "cannot write %s/%s", receiver->landing.path,
                           receiver->file->entry.path);
    sha256_add(receiver->hash, frame->payload, frame->size);
    receiver->offset += frame->size;
    receiver->host->fetched_bytes += frame->size;
    return 0;
}

static int end_file(struct receiver *receiver, struct digest expected, struct error *error)
{
    const struct listed_file *file = TAKE(receiver->file);
    if (!file)
        return refuse(error);
    struct digest digest = sha256_end(receiver->hash);
    if (receiver->offset != file->entry.size || digest_compare(&digest, &expected) != 0) {
        if (receiver->fd >= 0)
            close(receiver->fd);
        landing_discard_part(&receiver->landing, file->entry.path);
        return error_set(error, "%s was damaged on the way", file->entry.path);
    }
    if (receiver->fd >= 0 &&
        landing_finish_file(&receiver->landing, &file->entry, receiver->fd, error) < 0)
        return -1;
    receiver->host->files++;
    receiver->host->bytes += file->entry.size;
    return 0;
}

static int take_frame(struct receiver *receiver, const struct frame *frame, struct error *error)
{
    struct wire_reader reader = {frame->payload, frame->size, false};
    if (receiver->is_examining)
        return refuse(error);
    switch (frame->type) {
    case COLLECT_ABSENT:
        receiver->host->is_absent = true;
        return 0;
    case COLLECT_FOLDER:
    case COLLECT_LINK:
    case COLLECT_FILE:
        return take_entry(receiver, frame->type, collect_entry_get(&reader), error);
    case COLLECT_ASK:
        if (receiver->is_batch_closed)
            return refuse(error);
        receiver->is_batch_closed = receiver->is_examining = true;
        task_expect_silence(receiver->task, true);
        fleet_offload(receiver->host->node->fleet, examine_batch, answer, receiver);
        return 0;
    case COLLECT_BEGIN:
        return begin_file(receiver, frame->id, wire_get_u64(&reader), error);
    case COLLECT_DATA:
        return take_data(receiver, frame, error);
    case COLLECT_END:
        return end_file(receiver, wire_get_digest(&reader), error);
    case COLLECT_FAILED:
    case COLLECT_WARNING:
        close_file(receiver);
        complain(receiver, frame->type == COLLECT_FAILED, wire_get_text(&reader));
        return 0;
    default:
        return refuse(error);
    }
}

static void on_output(void *context, const char *data, size_t size)
{
    struct receiver *receiver = context;
    struct frame frame;
    struct error error;
    int result = 0;
    if (receiver->has_given_up)
        return;
    frame_splitter_feed(&receiver->frames, data, size);
    for (int found;
         !result && (found = frame_splitter_next(&receiver->frames, COLLECT_MAX_FRAME, &frame));)
        result = found < 0 ? refuse(&error) : take_frame(receiver, &frame, &error);
    if (result == 0)
        return;
    receiver->has_given_up = true;
    receiver->complaints[true] = 0;
    complain(receiver, true, error.text);
    task_stop(receiver->task);
}

static void on_ended(void *context, int status, const char *cause)
{
    struct receiver *receiver = context;
    receiver->task = NULL;
    if (status != TASK_LOST && !receiver->has_given_up && (status || receiver->file))
        complain(receiver, true, *cause ? cause : "the copy was cut short on the host");
}

struct collection {
    struct fleet *fleet;
    struct receiver *receivers;
    size_t count;
};

static bool is_finished(void *context)
{
    const struct collection *collection = context;
    size_t left = 0;
    uint64_t fetched = 0;
    for (size_t i = 0; i < collection->count; i++) {
        const struct receiver *receiver = &collection->receivers[i];
        left += receiver->task || receiver->is_examining;
        fetched += receiver->host->fetched_bytes;
    }
    if (fleet_signal(collection->fleet))
        sha256_cancel_files();
    console_phase_update("%zu of %zu hosts, %s", collection->count - left, collection->count,
                         size_to_text(fetched).text);
    return left == 0;
}

void collect_from_hosts(struct fleet *fleet, struct collected *hosts, size_t count,
                        const char *folder, const char *name_start, struct findings *findings)
{
    static const struct task_events events = {.output = on_output, .ended = on_ended};
    AUTO_FREE struct receiver *receivers = xcalloc(count, sizeof(*receivers));
    for (size_t i = 0; i < count; i++) {
        struct node *node = hosts[i].node;
        receivers[i] = (struct receiver){
            &hosts[i], findings, .landing = {xformat("%s/%s", folder, node->host->name), -1, -1}};
        if (!node_is_usable(node))
            continue;
        AUTO(buffer) arguments = {0};
        collect_request_put(&arguments, &(struct collect_request){hosts[i].path, name_start});
        receivers[i].task = task_start(node, TASK_COLLECT, &arguments, &events, &receivers[i]);
        task_widen_window(receivers[i].task, WINDOW);
    }
    fleet_wait(fleet, is_finished, &(struct collection){fleet, receivers, count});
    for (size_t i = 0; i < count; i++) {
        release_batch(&receivers[i]);
        frame_splitter_release(&receivers[i].frames);
        landing_close(&receivers[i].landing);
    }
}
