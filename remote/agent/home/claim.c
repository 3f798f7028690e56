/* Taking the prefix into use: whose it is, making it, locking it, and placing small files in it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/prefix.h"
#include "../support/processes.h"
#include "../support/task.h"
#include "common/files.h"
#include "common/owner.h"
#include "common/text.h"

enum {
    ZFS_MAGIC = 0x2fc12fc1,
    MAX_RECORD = 8192,
    MAX_KEYS_FILE = 64 << 20,
    PLACED_MODE = 0600,
};

static bool is_on_local_disk(const char *path)
{
    static const uint32_t kinds[] = {EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,     TMPFS_MAGIC,     ZFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC};
    struct statfs filesystem = {0};
    statfs(path, &filesystem);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if ((uint32_t)filesystem.f_type == kinds[i])
            return true;
    return false;
}

static char *identify_home(const char *home)
{
    struct stat status;
    if (stat(home, &status) < 0)
        return xstrdup("");
    if (!is_on_local_disk(home))
        return xformat("%ju", (uintmax_t)status.st_ino);
    AUTO_FREE char *boot = first_line("/proc/sys/kernel/random/boot_id");
    return xformat("%ju" HOME_ID_SEPARATOR "%s:%ju", (uintmax_t)status.st_ino, boot,
                   (uintmax_t)status.st_dev);
}

static void read_our_keys(const struct site *site, const char *cluster_name, struct buffer *keys)
{
    AUTO_FREE char *path = xformat("%s/.ssh/authorized_keys", site->home);
    AUTO_FREE char *mark = prefix_mark(site, cluster_name);
    AUTO(buffer) text = {0};
    AUTO(string_list) lines = {0};
    struct error ignored;
    file_read(path, MAX_KEYS_FILE, &text, &ignored);
    text_split(buffer_text(&text), "\n", &lines);
    for (size_t i = 0; i < lines.count; i++)
        if (*lines.items[i] != '#' && strstr(lines.items[i], mark))
            buffer_printf(keys, "%s\n", lines.items[i]);
}

static bool prefix_has(const struct site *site, const char *name)
{
    AUTO_FREE char *path = xformat("%s/%s", site->prefix, name);
    return access(path, F_OK) == 0;
}

int task_owner(struct task_call *call, struct error *error)
{
    const struct site *site = call->site;
    AUTO_FREE char *home = identify_home(site->home);
    AUTO_FREE char *path = xformat("%s/" OWNER_FILE, site->prefix);
    AUTO(buffer) record = {0};
    AUTO(buffer) keys = {0};
    int state = prefix_inspect(site, error);
    bool is_deployed = false;
    if (state == PREFIX_OURS || state == PREFIX_UNMARKED) {
        file_read(path, MAX_RECORD, &record, error);
        read_our_keys(site, wire_get_text(&call->arguments), &keys);
        is_deployed = prefix_has(site, "env.sh") || (keys.size && prefix_has(site, "store"));
    }
    owner_reply_put(&call->output,
                    &(struct owner_reply){home, record.data, is_deployed, keys.data});
    return 0;
}

static int check_filesystem(const char *prefix, struct error *error)
{
    struct statvfs filesystem;
    AUTO_FREE char *nearest = prefix_filesystem(prefix, &filesystem);
    if (filesystem.f_flag & (ST_NOEXEC | ST_RDONLY))
        return error_set(error, "the prefix %s is on a filesystem mounted %s" OTHER_PREFIX, prefix,
                         filesystem.f_flag & ST_RDONLY ? "read-only" : "noexec");
    if (strcmp(nearest, prefix) != 0 && access(nearest, W_OK) < 0)
        return error_set(error, "the prefix %s cannot be made, as %s is not writable" OTHER_PREFIX,
                         prefix, nearest);
    return 0;
}

static int keep_agent(const char *prefix, const char *name, struct error *error)
{
    AUTO(string_list) names = {0};
    AUTO_FREE char *folder = xformat("%s/bin", prefix);
    AUTO_FREE char *path = xformat("%s/%s", folder, name);
    if (folder_make(folder, 0700, error) < 0 || folder_list(folder, &names, error) < 0 ||
        copy_agent(path, error) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *other = xformat("%s/%s", folder, names.items[i]);
        if (text_starts_with(names.items[i], KEPT_AGENT_START) &&
            !text_starts_with(names.items[i], name))
            unlink(other);
    }
    return 0;
}

int task_claim(struct task_call *call, struct error *error)
{
    const char *prefix = call->site->prefix;
    struct claim_request request = claim_request_get(&call->arguments);
    int state = prefix_inspect(call->site, error);
    if (state < 0 || state == PREFIX_FOREIGN || check_filesystem(prefix, error) < 0)
        return -1;

    struct stat status;
    if (state == PREFIX_UNMARKED)
        task_change(call, CHANGE_ADD, "prefix's marker");
    else if (state != PREFIX_OURS)
        task_change(call, CHANGE_ADD, "prefix");
    else if (stat(prefix, &status) == 0 && (status.st_mode & 077))
        task_change(call, CHANGE_UPDATE, "prefix (to make it private)");
    if (*request.agent_name)
        task_change(call, CHANGE_ADD, "nccl-agent");
    if (call->dry_run || request.only_checks || call->output.size == 0)
        return 0;
    finish_despite_stop();
    if (state != PREFIX_OURS && prefix_make(prefix, (enum prefix_state)state, error) < 0)
        return -1;
    if (chmod(prefix, 0700) < 0)
        return error_errno(error, "cannot make %s private", prefix);
    return *request.agent_name ? keep_agent(prefix, request.agent_name, error) : 0;
}

/* Long enough for the agent of a controller that has just been killed to notice. */
enum {
    LOCK_GRACE_SECONDS = 3
};

static int lock_host(struct task_call *call, const char *holder, struct error *error)
{
    AUTO_FREE char *path = prefix_host_path(call->site, "lock");
    AUTO_FREE char *folder = path_parent(path);
    int fd = folder_make(folder, 0700, error) < 0
                 ? -1
                 : file_lock(path, O_CREAT, LOCK_GRACE_SECONDS, error);
    /* Nobody holds a lock that cannot be made, and a full disk must not keep destroy out. */
    int result = fd >= 0 || error_is_lack_of_room(error) ? 0 : -1;
    AUTO(buffer) other = {0};
    if (fd < 0 && error->code == EWOULDBLOCK && file_read(path, 512, &other, error) == 0) {
        call->failure = TASK_LOCKED;
        error_format(error, "locked by %s", other.size ? other.data : "another command");
    }
    if (fd >= 0 && ftruncate(fd, 0) == 0)
        write_all(fd, holder, strlen(holder));
    return result;
}

/* The kernel frees the lock, so a dead holder keeps nobody out. */
int task_lock(struct task_call *call, struct error *error)
{
    const char *holder = wire_get_text(&call->arguments);
    int state = prefix_inspect(call->site, error);
    if (state < 0 || (state == PREFIX_OURS && lock_host(call, holder, error) < 0))
        return -1;
    char byte;
    write_all(STDOUT_FILENO, "L", 1);
    read_full(STDIN_FILENO, &byte, 1);
    return 0;
}

static bool is_as_wanted(const char *path, const struct stat *status, enum placed_kind kind,
                         const char *text)
{
    if (kind == PLACED_LINK) {
        AUTO_FREE char *target = link_read(path);
        return target && strcmp(target, text) == 0;
    }
    AUTO(buffer) present = {0};
    struct error ignored;
    return kind == PLACED_FILE && status->st_mode == (S_IFREG | PLACED_MODE) &&
           file_read(path, strlen(text), &present, &ignored) == 0 &&
           strcmp(buffer_text(&present), text) == 0;
}

static int place(const char *path, bool is_in_the_way, enum placed_kind kind, const char *text,
                 struct error *error)
{
    if ((kind == PLACED_NOTHING || is_in_the_way) && tree_remove(path, error) < 0)
        return -1;
    if (kind == PLACED_NOTHING)
        return 0;
    AUTO_FREE char *folder = path_parent(path);
    if (folder_make(folder, 0700, error) < 0)
        return -1;
    return kind == PLACED_LINK ? link_replace(path, text, error)
                               : file_replace(path, text, strlen(text), PLACED_MODE, error);
}

int task_place_files(struct task_call *call, struct error *error)
{
    finish_despite_stop();
    while (wire_more(&call->arguments)) {
        struct placed_file file = placed_file_get(&call->arguments);
        AUTO_FREE char *path = xformat("%s/%s", call->site->prefix, file.path);
        struct stat status;
        bool exists = lstat(path, &status) == 0;
        if (exists ? is_as_wanted(path, &status, file.kind, file.text)
                   : file.kind == PLACED_NOTHING)
            continue;
        enum change_action action = exists ? CHANGE_UPDATE : CHANGE_ADD;
        if (*file.description)
            task_change(call, file.kind == PLACED_NOTHING ? CHANGE_REMOVE : action, "%s",
                        file.description);
        if (!call->dry_run &&
            place(path, exists && S_ISDIR(status.st_mode), file.kind, file.text, error) < 0)
            return -1;
    }
    return 0;
}
