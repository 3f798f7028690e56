#include "prefix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "files.h"
#include "processes.h"

/*
 * The marker holds what removal must undo: a line "made PATH" for each folder that did not exist
 * before we came, or "mode OCTAL" for a prefix that did.
 */
#define MADE "made "
#define MODE "mode "

char *prefix_host_path(const struct site *site, const char *name)
{
    return xformat("%s/hosts/%s/%s", site->prefix, site->host_name, name);
}

char *prefix_mark(const struct site *site, const char *cluster_name)
{
    struct digest digest = sha256_of(site->prefix, strlen(site->prefix));
    return xformat(MARK_START "%s:%.8s", cluster_name, digest_to_text(&digest).hex);
}

char *prefix_filesystem(const char *prefix, struct statvfs *filesystem)
{
    *filesystem = (struct statvfs){0};
    if (statvfs(prefix, filesystem) == 0 || strcmp(prefix, "/") == 0)
        return xstrdup(prefix);
    AUTO_FREE char *parent = path_parent(prefix);
    return prefix_filesystem(parent, filesystem);
}

static bool same_file(const struct stat *status, const char *path)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino;
}

/* Only a folder that once had our marker is given an agent and the hosts' folders. */
static bool has_our_layout(const char *prefix, const struct string_list *names)
{
    AUTO(string_list) programs = names_in("%s/bin", prefix);
    bool is_ours = programs.count && (names->count == 1 || string_list_contains(names, "hosts"));
    for (size_t i = 0; i < programs.count; i++)
        is_ours &= text_starts_with(programs.items[i], KEPT_AGENT_START);

    return is_ours;
}

int prefix_inspect(const struct site *site, struct error *error)
{
    struct stat status;
    if (stat(site->prefix, &status) < 0)
        return errno == ENOENT ? PREFIX_ABSENT
                               : error_errno(error, "cannot use the prefix %s", site->prefix);
    AUTO(string_list) names = {0};
    int state = PREFIX_FOREIGN;
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || same_file(&status, site->home))
        error_format(error, "the prefix %s is a file, a home or another user's" OTHER_PREFIX,
                     site->prefix);
    else if (folder_list(site->prefix, &names, error) < 0)
        state = errno == ENOENT || errno == ESTALE ? PREFIX_ABSENT : -1;
    else if (names.count == 0)
        state = PREFIX_EMPTY;
    else
        error_format(error, "the prefix %s holds files that are not ours (%s)" OTHER_PREFIX,
                     site->prefix, names.items[0]);
    /* Looked for after the listing: a host that shares the folder may be claiming it now. */
    AUTO_FREE char *marker = xformat("%s/" PREFIX_MARKER, site->prefix);
    if (names.count && access(marker, F_OK) == 0)
        state = PREFIX_OURS;
    else if (names.count && has_our_layout(site->prefix, &names))
        state = PREFIX_UNMARKED;
    return state;
}

/* Whether another cluster made this parent for its prefix; the last to leave removes it. */
static bool made_by_neighbour(const char *folder)
{
    AUTO(string_list) names = names_in("%s", folder);
    AUTO(buffer) markers = {0};
    struct error ignored;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *marker = xformat("%s/%s/" PREFIX_MARKER, folder, names.items[i]);
        file_read(marker, 65536, &markers, &ignored);
    }
    AUTO_FREE char *line = xformat(MADE "%s\n", folder);
    return strstr(buffer_text(&markers), line);
}

static int make_recording(const char *path, struct buffer *record, struct error *error)
{
    AUTO_FREE char *parent = path_parent(path);
    int result = 0;
    if (access(parent, F_OK) < 0)
        result = make_recording(parent, record, error);
    else if (made_by_neighbour(parent))
        buffer_printf(record, MADE "%s\n", parent);
    if (result == 0 && mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_errno(error, "cannot make the folder %s", path);
    buffer_printf(record, MADE "%s\n", path);
    return result;
}

/* With the record lost, the likely case: we made the prefix, and the default's parent. */
static void guess_record(const char *prefix, struct buffer *record)
{
    AUTO_FREE char *parent = path_parent(prefix);
    if (strcmp(path_name(parent), "nccl-orchestrate") == 0)
        buffer_printf(record, MADE "%s\n", parent);
    buffer_printf(record, MADE "%s\n", prefix);
}

static void undo_record(const char *prefix, const struct buffer *record)
{
    AUTO(string_list) lines = {0};
    text_split(buffer_text(record), "\n", &lines);
    string_list_sort(&lines);
    for (size_t i = lines.count; i-- > 0;) {
        if (text_starts_with(lines.items[i], MADE))
            rmdir(lines.items[i] + strlen(MADE));
        else if (text_starts_with(lines.items[i], MODE))
            chmod(prefix, (mode_t)strtoul(lines.items[i] + strlen(MODE), NULL, 8));
    }
}

static int write_marker(const char *prefix, const struct buffer *record, struct error *error)
{
    AUTO_FREE char *marker = xformat("%s/" PREFIX_MARKER, prefix);
    int fd = open(marker, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int result = 0;
    if (fd < 0 || write_all(fd, record->data, record->size) < 0)
        result = error_errno(error, "cannot write %s", marker);
    if (result < 0 && fd >= 0 && lseek(fd, 0, SEEK_END) == 0)
        unlink(marker);
    if (fd >= 0)
        close(fd);
    return result;
}

int prefix_make(const char *prefix, enum prefix_state state, struct error *error)
{
    AUTO(buffer) record = {0};
    struct stat status;
    int result = 0;
    if (state == PREFIX_ABSENT)
        result = make_recording(prefix, &record, error);
    else if (state == PREFIX_UNMARKED)
        guess_record(prefix, &record);
    else if (stat(prefix, &status) == 0 && (status.st_mode & 07777) != 0700)
        buffer_printf(&record, MODE "%o\n", status.st_mode & 07777);
    if (result == 0)
        result = write_marker(prefix, &record, error);
    if (result < 0)
        undo_record(prefix, &record);
    return result;
}

int prefix_unmake(const char *prefix, enum prefix_state state, struct error *error)
{
    AUTO_FREE char *marker = xformat("%s/" PREFIX_MARKER, prefix);
    AUTO(buffer) record = {0};
    if (state == PREFIX_UNMARKED)
        guess_record(prefix, &record);
    else
        file_read(marker, 16 << 20, &record, error);
    finish_despite_stop();
    if (tree_remove(marker, error) < 0)
        return -1;
    undo_record(prefix, &record);
    return 0;
}
