/* The host's side of `collect`. common/collect.h has the exchange. */
#include "common/collect.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/frame.h"
#include "common/text.h"
#include "support/task.h"
#include "tree/prune.h"

struct sender {
    struct string_list batch; /* the paths of the files that have been listed, and not sent */
    struct stat listed[COLLECT_BATCH];
    bool is_cut_off;
};

static void send_frame(struct sender *sender, enum collect_frame type, size_t id,
                       const struct buffer *payload)
{
    sender->is_cut_off |=
        frame_write(STDOUT_FILENO, (uint8_t)type, (uint32_t)id, payload->data, payload->size) < 0;
}

static void complain(struct sender *sender, enum collect_frame type, const char *path,
                     const char *why)
{
    AUTO(buffer) payload = {0};
    AUTO_FREE char *text = xformat("%s: %s", path, why);
    wire_put_text(&payload, text);
    send_frame(sender, type, 0, &payload);
}

/* Hashes the file's bytes from `at` up to `end`, and sends them unless `sender` is NULL. */
static int read_range(struct sender *sender, int fd, uint64_t at, uint64_t end,
                      struct digest *digest)
{
    static char block[COLLECT_BLOCK];
    struct sha256 *hash = sha256_begin();
    while (at < end && !(sender && sender->is_cut_off)) {
        errno = ENODATA; /* if the file has shrunk */
        ssize_t got = pread(
            fd, block, end - at < sizeof(block) ? (size_t)(end - at) : sizeof(block), (off_t)at);
        if (got <= 0)
            break;
        sha256_add(hash, block, (size_t)got);
        if (sender)
            send_frame(sender, COLLECT_DATA, 0, &(struct buffer){block, (size_t)got, 0});
        task_still_working();
        at += (size_t)got;
    }
    int cause = errno;
    *digest = sha256_end(hash);
    errno = cause;
    return at < end ? -1 : 0;
}

static bool holds(int fd, uint64_t at, uint64_t end, const struct digest *expected)
{
    struct digest digest;
    return read_range(NULL, fd, at, end, &digest) == 0 && digest_compare(&digest, expected) == 0;
}

/* A file that was emptied and is being filled again grows too. Returns NULL if it has only grown.
 */
static const char *doubt_growth(int fd, const struct collect_have *have, uint64_t start,
                                uint64_t size, const struct digest *sent)
{
    if ((start && !holds(fd, 0, start, &have->digest)) || !holds(fd, start, size, sent))
        return "it was rewritten meanwhile";
    if (have->named_size > size || !holds(fd, 0, have->named_size, &have->named_digest))
        return "it is being rewritten, so the earlier copy is kept";
    return NULL;
}

static void send_file(struct sender *sender, size_t place, int fd, const struct collect_have *have)
{
    const char *path = sender->batch.items[place];
    const struct stat *listed = &sender->listed[place];
    uint64_t size = (uint64_t)listed->st_size;
    uint64_t start = have->size <= size && holds(fd, 0, have->size, &have->digest) ? have->size : 0;
    AUTO(buffer) payload = {0};
    wire_put_u64(&payload, start);
    send_frame(sender, COLLECT_BEGIN, place, &payload);

    struct digest digest;
    struct stat now = {0};
    int result = read_range(sender, fd, start, size, &digest);
    if (result < 0 && errno != ENODATA) {
        complain(sender, COLLECT_FAILED, path, strerror(errno));
        return;
    }
    fstat(fd, &now);
    bool is_same_file = result == 0 && now.st_ino == listed->st_ino;
    bool has_grown = is_same_file && now.st_size > listed->st_size;
    if (!has_grown && (!is_same_file || now.st_size != listed->st_size ||
                       memcmp(&now.st_mtim, &listed->st_mtim, sizeof(now.st_mtim)) != 0)) {
        complain(sender, COLLECT_FAILED, path, "it was rewritten meanwhile");
        return;
    }
    const char *doubt = has_grown ? doubt_growth(fd, have, start, size, &digest) : NULL;
    if (doubt) {
        complain(sender, COLLECT_FAILED, path, doubt);
        return;
    }
    buffer_truncate(&payload, 0);
    wire_put_digest(&payload, digest);
    send_frame(sender, COLLECT_END, place, &payload);
    if (has_grown)
        complain(sender, COLLECT_WARNING, path, "it is still being written");
}

static void send_batch(struct sender *sender)
{
    AUTO(buffer) answer = {0};
    uint8_t type;
    send_frame(sender, COLLECT_ASK, 0, &answer);
    sender->is_cut_off |= frame_read(STDIN_FILENO, COLLECT_MAX_FRAME, &type, &answer) < 0;
    struct wire_reader reader = wire_read(&answer);
    for (size_t i = 0; i < sender->batch.count && !sender->is_cut_off; i++) {
        struct collect_have have = collect_have_get(&reader);
        int fd = open(sender->batch.items[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0) {
            complain(sender, errno == ENOENT ? COLLECT_WARNING : COLLECT_FAILED,
                     sender->batch.items[i], strerror(errno));
            continue;
        }
        send_file(sender, i, fd, &have);
        close(fd);
    }
    string_list_release(&sender->batch);
}

static void send_entry(struct sender *sender, enum collect_frame type, const char *name,
                       const struct stat *status, const char *target)
{
    AUTO(buffer) payload = {0};
    collect_entry_put(&payload,
                      &(struct collect_entry){name, (uint64_t)status->st_size, status->st_mode,
                                              (uint64_t)status->st_mtime, target});
    send_frame(sender, type, 0, &payload);
}

static void walk(struct sender *sender, const char *path, const char *name);

/* With a `name` of "", its entries are sent without it. */
static void walk_folder(struct sender *sender, const char *path, const char *name,
                        const char *name_start)
{
    AUTO(string_list) names = {0};
    if (folder_list(path, &names, &(struct error){0}) < 0)
        complain(sender, COLLECT_FAILED, path, strerror(errno));
    for (size_t i = 0; i < names.count && !sender->is_cut_off; i++) {
        AUTO_FREE char *inner_path = xformat("%s/%s", path, names.items[i]);
        AUTO_FREE char *inner_name = xformat("%s%s%s", name, *name ? "/" : "", names.items[i]);
        if (text_starts_with(names.items[i], name_start))
            walk(sender, inner_path, inner_name);
    }
}

static void walk(struct sender *sender, const char *path, const char *name)
{
    struct stat status;
    if (lstat(path, &status) < 0) {
        complain(sender, errno == ENOENT ? COLLECT_WARNING : COLLECT_FAILED, path, strerror(errno));
    } else if (S_ISDIR(status.st_mode)) {
        send_entry(sender, COLLECT_FOLDER, name, &status, NULL);
        walk_folder(sender, path, name, "");
    } else if (S_ISLNK(status.st_mode)) {
        AUTO_FREE char *target = link_read(path);
        send_entry(sender, COLLECT_LINK, name, &status, target);
    } else if (S_ISREG(status.st_mode)) {
        send_entry(sender, COLLECT_FILE, name, &status, NULL);
        sender->listed[sender->batch.count] = status;
        string_list_add(&sender->batch, path);
        if (sender->batch.count == COLLECT_BATCH)
            send_batch(sender);
    } else {
        complain(sender, COLLECT_WARNING, path, "it is a socket, a pipe or a device");
    }
}

/* The name that the user gave, though it may be a link's. */
static char *top_name(const char *path, const char *real_path)
{
    AUTO(string_list) parts = {0};
    text_split(path, "/", &parts);
    const char *last = parts.count ? parts.items[parts.count - 1] : ".";
    return xstrdup(strcmp(last, ".") == 0 || strcmp(last, "..") == 0 ? path_name(real_path) : last);
}

int task_collect(struct task_call *call, struct error *error)
{
    static struct sender sender;
    struct collect_request request = collect_request_get(&call->arguments);
    /* A job that began before the last deploy writes in the version that this replaced. */
    trees_share_user_files(call->site);
    AUTO_FREE char *real_path = realpath(request.path, NULL);
    if (!real_path && errno != ENOENT && errno != ENOTDIR)
        return error_errno(error, "%s", request.path);
    if (!real_path) {
        send_frame(&sender, COLLECT_ABSENT, 0, &(struct buffer){0});
        return 0;
    }
    AUTO_FREE char *name = top_name(request.path, real_path);
    if (*request.name_start || !*name)
        walk_folder(&sender, real_path, "", request.name_start);
    else
        walk(&sender, real_path, name);
    if (sender.batch.count)
        send_batch(&sender);
    return sender.is_cut_off ? error_set(error, "the controller is gone") : 0;
}
