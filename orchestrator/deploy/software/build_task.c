#include "build_task.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/capped_log.h"
#include "base/console.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/inventory.h"
#include "common/manifest.h"
#include "common/text.h"
#include "common/units.h"
#include "common/untrusted.h"
#include "fleet/task.h"

enum {
    MAX_LOG_TAIL = 4096,
};

struct arrival {
    struct build_task *build;
    struct task *task;
    int status;
    struct capped_log log;
    size_t log_size;
    struct error *error;
    bool has_failed;

    struct buffer heading; /* the frame with the manifest */
    bool has_manifest;
    struct manifest manifest;
    size_t next_entry;
    int file; /* -1 between files */
    uint64_t file_left;
    uint64_t received;
};

static void on_log(void *context, const char *data, size_t size)
{
    struct arrival *arrival = context;
    struct buffer *tail = arrival->build->log_tail;
    capped_log_write(&arrival->log, data, size);
    arrival->log_size += size;
    buffer_append(tail, data, size);
    if (tail->size > MAX_LOG_TAIL)
        buffer_consume(tail, tail->size - MAX_LOG_TAIL);
}

static int check_room(const struct arrival *arrival)
{
    struct statvfs filesystem;
    if (statvfs(arrival->build->folder, &filesystem) < 0 || !filesystem.f_blocks)
        return 0;
    uint64_t room = (uint64_t)filesystem.f_bavail * filesystem.f_frsize;
    for (size_t i = 0; i < arrival->manifest.count; i++) {
        if (arrival->manifest.entries[i].size > room)
            return error_set(arrival->error, "its result does not fit in %s on the controller",
                             arrival->build->folder);
        room -= arrival->manifest.entries[i].size;
    }
    return 0;
}

/* A decoded manifest has every parent as a folder, so no entry is made through a link. */
static int make_entry(struct arrival *arrival, const struct manifest_entry *entry)
{
    /* We would follow it, and send the hosts one of our own files. */
    if (entry->type == ENTRY_LINK && !text_starts_with(entry->path, BUILD_OUTPUT "/"))
        return error_set(arrival->error, "its result has a link outside $OUT");
    AUTO_FREE char *path = xformat("%s/%s", arrival->build->folder, entry->path);
    int result = -1;
    if (entry->type == ENTRY_FOLDER) {
        result = mkdir(path, 0700) < 0 ? -1 : chmod(path, entry->mode | 0700);
    } else if (entry->type == ENTRY_LINK) {
        result = symlink(entry->target, path);
    } else {
        arrival->file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        arrival->file_left = entry->size;
        result = arrival->file < 0 ? -1 : fchmod(arrival->file, entry->mode | 0400);
    }
    if (result < 0)
        error_format_errno(arrival->error, "cannot make %s on the controller", path);
    return result;
}

static int take_contents(struct arrival *arrival, const char *data, size_t size)
{
    for (;;) {
        if (arrival->file >= 0) {
            size_t piece = size < arrival->file_left ? size : (size_t)arrival->file_left;
            if (write_all(arrival->file, data, piece) < 0)
                return error_errno(arrival->error, "cannot write in %s", arrival->build->folder);
            data += piece;
            size -= piece;
            arrival->file_left -= piece;
            if (arrival->file_left)
                return 0;
            close(arrival->file);
            arrival->file = -1;
        }
        if (arrival->next_entry == arrival->manifest.count)
            return size ? error_set(arrival->error, "the host sent more than it announced") : 0;
        if (make_entry(arrival, &arrival->manifest.entries[arrival->next_entry++]) < 0)
            return -1;
    }
}

static int take_heading(struct arrival *arrival, const char *data, size_t size)
{
    buffer_append(&arrival->heading, data, size);
    struct wire_reader reader = wire_read(&arrival->heading);
    size_t listed = wire_get_u32(&reader);
    if (listed > PROTOCOL_MAX_MESSAGE)
        return error_set(arrival->error, "its result has too many files");
    if (arrival->heading.size < FRAME_HEADER_SIZE + listed)
        return 0;
    reader = (struct wire_reader){arrival->heading.data + FRAME_HEADER_SIZE, listed, false};
    if (manifest_decode(&reader, false, &arrival->manifest) < 0)
        return error_set(arrival->error, "the host sent a list of files that makes no sense");
    arrival->has_manifest = true;
    return check_room(arrival) < 0
               ? -1
               : take_contents(arrival, arrival->heading.data + FRAME_HEADER_SIZE + listed,
                               arrival->heading.size - FRAME_HEADER_SIZE - listed);
}

static void on_output(void *context, const char *data, size_t size)
{
    struct arrival *arrival = context;
    if (arrival->has_failed)
        return;
    arrival->received += size;
    arrival->has_failed = (arrival->has_manifest ? take_contents(arrival, data, size)
                                                 : take_heading(arrival, data, size)) < 0;
    if (arrival->has_failed)
        task_stop(arrival->task);
}

static void on_ended(void *context, int status, UNUSED const char *cause)
{
    struct arrival *arrival = context;
    arrival->status = status;
    arrival->task = NULL;
}

static bool has_ended(void *context)
{
    const struct arrival *arrival = context;
    const char *host = arrival->build->node->host->name;
    if (arrival->received)
        console_phase_update("%s back from %s", size_to_text(arrival->received).text, host);
    else
        console_phase_update("on %s, %s of log", host, size_to_text(arrival->log_size).text);
    return !arrival->task;
}

static int conclude(const struct arrival *arrival)
{
    const char *words = buffer_text(arrival->build->log_tail);
    const char *last_line = strrchr(words, '\n');
    if (arrival->has_failed)
        return -1;
    if (arrival->status == TASK_LOST)
        return error_set(arrival->error, "%s", "");
    if (arrival->status != TASK_DONE) {
        /* The agent has the last word, and ends it with no newline. */
        AUTO_FREE char *cause = untrusted_to_line(last_line ? last_line + 1 : words, 300);
        error_format(arrival->error, "%s", *cause ? cause : "it was killed");
        return -1;
    }
    bool is_whole = arrival->has_manifest && arrival->file < 0;
    return is_whole ? 0 : error_set(arrival->error, "its result did not arrive whole");
}

int build_task_run(struct build_task *build, struct error *error)
{
    static const struct task_events events = {
        .output = on_output, .diagnostics = on_log, .ended = on_ended};
    struct arrival arrival = {build, .error = error, .file = -1};
    AUTO_FREE char *log_path = xstrdup(build->log_path);
    arrival.log.path = log_path;
    if (file_replace(build->log_path, "", 0, 0600, error) < 0)
        return -1;
    arrival.task = task_start(build->node, TASK_BUILD, build->arguments, &events, &arrival);
    task_expect_silence(arrival.task, true);
    task_end_input(arrival.task);
    fleet_wait(build->node->fleet, has_ended, &arrival);
    int result = conclude(&arrival);
    if (arrival.file >= 0)
        close(arrival.file);
    manifest_release(&arrival.manifest);
    buffer_release(&arrival.heading);
    return result;
}
