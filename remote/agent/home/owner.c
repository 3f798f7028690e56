/* What a controller needs to tell whose the prefix is, and which hosts share a home. */
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "../facts/sheet.h"
#include "../prefix.h"
#include "common/files.h"
#include "common/owner.h"
#include "common/text.h"

enum {
    ZFS_MAGIC = 0x2fc12fc1,
    MAX_RECORD = 8192,
    MAX_KEYS_FILE = 64 << 20,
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
