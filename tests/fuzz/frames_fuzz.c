/*
 * The input is read as each kind of message between controller and agent. What is accepted encodes
 * to the same bytes again, wherever the stream was cut, and no manifest leads outside its folder.
 */
#include <string.h>

#include "common/frame.h"
#include "common/manifest.h"
#include "common/tasks.h"
#include "fuzz.h"

enum {
    PAYLOAD_LIMIT = 500
};

/* Appends the frames to `again`, and returns the splitter's last answer. */
static int split(const char *data, size_t size, size_t piece, struct buffer *again)
{
    struct frame_splitter splitter = {0};
    struct frame frame;
    int found = 0;
    for (size_t at = 0; at < size && found == 0; at += piece) {
        frame_splitter_feed(&splitter, data + at, piece < size - at ? piece : size - at);
        while ((found = frame_splitter_next(&splitter, PAYLOAD_LIMIT, &frame)) > 0) {
            require(frame.size <= PAYLOAD_LIMIT);
            frame_put(again, frame.type, frame.id, frame.payload, frame.size);
        }
    }
    frame_splitter_release(&splitter);
    return found;
}

static void check_frames(struct wire_reader reader, size_t piece)
{
    struct buffer whole = {0};
    struct buffer pieces = {0};
    int ending = split(reader.next, reader.left, reader.left, &whole);
    require(split(reader.next, reader.left, piece, &pieces) == ending);
    require(buffer_equal(&whole, &pieces));
    require(memcmp(buffer_text(&whole), reader.next, whole.size) == 0);
    require(ending < 0 || reader.left - whole.size < FRAME_HEADER_SIZE + PAYLOAD_LIMIT);
    buffer_release(&whole);
    buffer_release(&pieces);
}

/* The arguments of TASK_EXEC. */
static void check_command(struct wire_reader reader)
{
    const char *start = reader.next;
    AUTO(exec_request) request = exec_request_get(&reader);
    AUTO(buffer) again = {0};
    exec_request_put(&again, &request);
    require(reader.failed || (again.size == (size_t)(reader.next - start) &&
                              memcmp(again.data, start, again.size) == 0));
    for (size_t i = 0; i < request.environment.count; i++)
        require(request.environment.steps[i].action < ENV_ACTION_COUNT);
}

static void check_path(const struct manifest *manifest, const char *path)
{
    char *wrapped = xformat("/%s/", path);
    require(!strstr(wrapped, "//") && !strstr(wrapped, "/./") && !strstr(wrapped, "/../"));
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        char *above = xstrndup(path, (size_t)(slash - path));
        const struct manifest_entry *folder = manifest_find(manifest, above);
        require(folder && folder->type == ENTRY_FOLDER);
        free(above);
    }
    free(wrapped);
}

static void check_manifest(struct wire_reader reader, bool with_stamps)
{
    size_t size = reader.left;
    struct manifest manifest = {0};
    struct buffer again = {0};
    bool is_accepted = manifest_decode(&reader, with_stamps, &manifest) == 0;
    manifest_encode(&manifest, with_stamps, &again);
    /* Only the size is the same, since decoding drops setuid and its like. */
    require(again.size == (is_accepted ? size : 0));
    for (size_t i = 0; i < manifest.count; i++) {
        const struct manifest_entry *entry = &manifest.entries[i];
        require(entry->mode <= 0777 && manifest_find(&manifest, entry->path) == entry);
        check_path(&manifest, entry->path);
    }
    buffer_release(&again);
    manifest_release(&manifest);
}

/* Random bytes seldom form lengths that fit, so each line also becomes a folder or a link. */
static void check_lines_as_manifest(struct wire_reader reader)
{
    struct buffer message = {0};
    char *text = xstrndup(reader.next, reader.left);
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        struct manifest_entry entry = {
            .path = line + 1, .type = *line & 1 ? ENTRY_FOLDER : ENTRY_LINK, .target = line};
        manifest_encode(&(struct manifest){&entry, 1}, false, &message);
    }
    check_manifest(wire_read(&message), false);
    free(text);
    buffer_release(&message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wire_reader reader = {(const char *)data, size, false};
    uint8_t choice = wire_get_u8(&reader);
    if (reader.failed)
        return 0;
    check_frames(reader, 1U + choice);
    check_command(reader);
    check_manifest(reader, choice & 1);
    check_lines_as_manifest(reader);
    return 0;
}
