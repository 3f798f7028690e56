#include "receiver.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/files.h"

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

int receiver_take(struct receiver *receiver, const char *data, size_t size, struct error *error)
{
    int result = 0;
    while (result == 0 && receiver->next < receiver->count) {
        struct sync_want *want = &receiver->wants[receiver->next];
        const struct manifest_entry *entry = &receiver->tree->wanted.entries[want->entry];
        size_t piece = entry->size - want->offset < size ? entry->size - want->offset : size;
        if (piece == 0 && want->offset < entry->size)
            break;
        AUTO_FREE char *path = tree_incoming_path(receiver->tree, entry);
        if (!receiver->hash)
            result = open_file(receiver, entry, path, error);
        if (result == 0 && write_all(receiver->file, data, piece) < 0)
            result = error_errno(error, "cannot store %s", entry->path);
        sha256_add(receiver->hash, data, piece);
        data += piece;
        size -= piece;
        want->offset += piece;
        receiver->left -= piece;
        if (result == 0 && want->offset == entry->size)
            result = close_file(receiver, entry, path, error);
    }
    return result;
}

uint64_t receiver_position(struct receiver *receiver)
{
    const struct manifest *wanted = &receiver->tree->wanted;
    const struct sync_want *want =
        receiver->next < receiver->count ? &receiver->wants[receiver->next] : NULL;
    while (receiver->passed_entries < (want ? want->entry : wanted->count))
        receiver->passed_bytes += wanted->entries[receiver->passed_entries++].size;
    return receiver->passed_bytes + (want ? want->offset : 0);
}

void receiver_encode_wants(const struct receiver *receiver, struct buffer *out)
{
    for (size_t i = receiver->next; i < receiver->count; i++)
        sync_want_put(out, &receiver->wants[i]);
}
