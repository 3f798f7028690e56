#include "prefix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"

/* Holds a line "made PATH" for each folder that did not exist before we came. */
#define MARKER ".nccl-orchestrate"
#define OTHER_PREFIX "; choose another with [cluster] prefix"

/* Long enough for the agent of a controller that has just been killed to notice. */
enum {
    LOCK_GRACE_SECONDS = 3
};

enum prefix_state {
    PREFIX_ABSENT,
    PREFIX_EMPTY,
    PREFIX_OURS,
    PREFIX_FOREIGN,
};

char *prefix_host_folder(const struct site *site)
{
    return xformat("%s/hosts/%s", site->prefix, site->host_name);
}

static bool same_file(const struct stat *status, const char *path)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino;
}

static int inspect(const struct site *site, struct error *error)
{
    struct stat status;
    if (stat(site->prefix, &status) < 0)
        return errno == ENOENT ? PREFIX_ABSENT
                               : error_errno(error, "cannot use the prefix %s", site->prefix);
    struct string_list names = {0};
    int state = PREFIX_FOREIGN;
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || same_file(&status, site->home))
        error_format(error, "the prefix %s is a file, a home or another user's" OTHER_PREFIX,
                     site->prefix);
    else if (folder_list(site->prefix, &names, error) < 0)
        state = -1;
    else if (names.count == 0)
        state = PREFIX_EMPTY;
    else
        error_format(error, "the prefix %s holds files that are not ours (%s)" OTHER_PREFIX,
                     site->prefix, names.items[0]);
    /* Looked for after the listing: a host that shares the folder may be claiming it now. */
    char *marker = xformat("%s/" MARKER, site->prefix);
    if (names.count && access(marker, F_OK) == 0)
        state = PREFIX_OURS;
    free(marker);
    string_list_release(&names);
    return state;
}

static int check_filesystem(const char *prefix, struct error *error)
{
    char *nearest = xstrdup(prefix);
    struct statvfs filesystem = {0};
    while (statvfs(nearest, &filesystem) < 0 && strcmp(nearest, "/") != 0) {
        char *parent = path_parent(nearest);
        free(nearest);
        nearest = parent;
    }
    int result = 0;
    if (filesystem.f_flag & (ST_NOEXEC | ST_RDONLY))
        result = error_set(error, "the prefix %s is on a filesystem mounted %s" OTHER_PREFIX,
                           prefix, filesystem.f_flag & ST_RDONLY ? "read-only" : "noexec");
    else if (strcmp(nearest, prefix) != 0 && access(nearest, W_OK) < 0)
        result =
            error_set(error, "the prefix %s cannot be made, as %s is not writable" OTHER_PREFIX,
                      prefix, nearest);
    free(nearest);
    return result;
}

/* Whether another cluster made this parent for its prefix; the last to leave removes it. */
static bool made_by_neighbour(const char *folder)
{
    struct string_list names = {0};
    struct buffer markers = {0};
    struct error ignored;
    folder_list(folder, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        char *marker = xformat("%s/%s/" MARKER, folder, names.items[i]);
        file_read(marker, 65536, &markers, &ignored);
        free(marker);
    }
    char *line = xformat("made %s\n", folder);
    bool made = strstr(buffer_text(&markers), line);
    free(line);
    buffer_release(&markers);
    string_list_release(&names);
    return made;
}

static int make_recording(const char *path, struct buffer *record, struct error *error)
{
    char *parent = path_parent(path);
    int result = 0;
    if (access(parent, F_OK) < 0)
        result = make_recording(parent, record, error);
    else if (made_by_neighbour(parent))
        buffer_printf(record, "made %s\n", parent);
    free(parent);
    if (result == 0 && mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_errno(error, "cannot make the folder %s", path);
    buffer_printf(record, "made %s\n", path);
    return result;
}

static int make_prefix(const char *prefix, bool is_absent, struct error *error)
{
    struct buffer record = {0};
    if (is_absent && make_recording(prefix, &record, error) < 0)
        return -1;
    char *marker = xformat("%s/" MARKER, prefix);
    int fd = open(marker, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int result = fd < 0 || write_all(fd, record.data, record.size) < 0
                     ? error_errno(error, "cannot write %s", marker)
                     : 0;
    if (fd >= 0)
        close(fd);
    free(marker);
    buffer_release(&record);
    return result;
}

static int keep_agent(const char *prefix, const char *name, struct error *error)
{
    struct buffer program = {0};
    struct string_list names = {0};
    char *folder = xformat("%s/bin", prefix);
    char *path = xformat("%s/%s", folder, name);
    int result = -1;
    if (file_read("/proc/self/exe", 64 << 20, &program, error) == 0 &&
        folder_make(folder, 0700, error) == 0 && folder_list(folder, &names, error) == 0)
        result = file_replace(path, program.data, program.size, 0700, error);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        if (!text_starts_with(names.items[i], "nccl-agent-") ||
            text_starts_with(names.items[i], name))
            continue;
        char *outdated = xformat("%s/%s", folder, names.items[i]);
        unlink(outdated);
        free(outdated);
    }
    free(folder);
    free(path);
    return result;
}

/* Arguments: u8 dry run; the name to keep this agent under, or "" if it is kept already. */
int task_claim(struct task_call *call, struct error *error)
{
    const char *prefix = call->site->prefix;
    bool dry_run = wire_get_u8(&call->arguments);
    const char *agent_name = wire_get_text(&call->arguments);
    int state = inspect(call->site, error);
    if (state < 0 || state == PREFIX_FOREIGN || check_filesystem(prefix, error) < 0)
        return -1;

    struct stat status;
    if (state != PREFIX_OURS)
        task_change(call, CHANGE_ADD, "prefix");
    else if (stat(prefix, &status) == 0 && (status.st_mode & 077))
        task_change(call, CHANGE_UPDATE, "prefix (to make it private)");
    if (*agent_name)
        task_change(call, CHANGE_ADD, "nccl-agent");
    if (dry_run || call->output.size == 0)
        return 0;
    if (state != PREFIX_OURS && make_prefix(prefix, state == PREFIX_ABSENT, error) < 0)
        return -1;
    if (chmod(prefix, 0700) < 0)
        return error_errno(error, "cannot make %s private", prefix);
    return *agent_name ? keep_agent(prefix, agent_name, error) : 0;
}

/* Returns the locked descriptor; else -1, with errno EWOULDBLOCK if it was held throughout. */
static int lock_within(const char *path, double seconds, struct error *error)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    double deadline = clock_seconds() + seconds;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP)
            break; /* a filesystem without locks: the controller's own lock has to do */
        if (errno != EWOULDBLOCK || clock_seconds() > deadline)
            return error_errno(error, "cannot lock %s", path);
        task_still_working();
        usleep(20000);
    }
    return fd;
}

int lock_wait(const char *path, struct error *error)
{
    return lock_within(path, 24 * 3600, error) < 0 ? -1 : 0;
}

/* Arguments: who is asking. Outputs a byte once it holds the lock, and holds it until input ends.
 */
int task_lock(struct task_call *call, struct error *error)
{
    const char *holder = wire_get_text(&call->arguments);
    int state = inspect(call->site, error);
    if (state < 0)
        return -1;
    if (state == PREFIX_OURS) {
        char *folder = prefix_host_folder(call->site);
        char *path = xformat("%s/lock", folder);
        int fd = folder_make(folder, 0700, error) < 0
                     ? -1
                     : lock_within(path, LOCK_GRACE_SECONDS, error);
        struct buffer other = {0};
        if (fd < 0 && errno == EWOULDBLOCK && file_read(path, 512, &other, error) == 0) {
            call->failure = TASK_LOCKED;
            error_format(error, "locked by %s", other.size ? other.data : "another command");
        }
        free(folder);
        free(path);
        if (fd < 0)
            return -1;
        /* Only a courtesy to the next comer: a full disk must not keep destroy out. */
        if (ftruncate(fd, 0) == 0)
            write_all(fd, holder, strlen(holder));
    }
    char byte;
    write_all(STDOUT_FILENO, "L", 1);
    read_full(STDIN_FILENO, &byte, 1);
    return 0;
}

static int empty_prefix(const char *prefix, const char *marker, struct error *error)
{
    struct string_list names = {0};
    int result = folder_list(prefix, &names, error) < 0 && errno != ENOENT ? -1 : 0;
    for (size_t i = 0; i < names.count && result == 0; i++) {
        char *path = xformat("%s/%s", prefix, names.items[i]);
        if (strcmp(path, marker) != 0)
            result = tree_remove(path, error);
        task_still_working();
        free(path);
    }
    string_list_release(&names);
    /* The marker goes last, so that an interrupted removal can be finished. */
    return result < 0 ? -1 : tree_remove(marker, error);
}

/* Arguments: u8 dry run. */
int task_remove_prefix(struct task_call *call, struct error *error)
{
    const char *prefix = call->site->prefix;
    bool dry_run = wire_get_u8(&call->arguments);
    int state = inspect(call->site, error);
    if (state != PREFIX_OURS)
        return state < 0 ? -1 : 0;
    task_change(call, CHANGE_REMOVE, "prefix");
    if (dry_run)
        return 0;

    char *marker = xformat("%s/" MARKER, prefix);
    struct buffer record = {0};
    struct string_list lines = {0};
    file_read(marker, 16 << 20, &record, error);
    int result = empty_prefix(prefix, marker, error);
    text_split(buffer_text(&record), "\n", &lines);
    string_list_sort(&lines);
    for (size_t i = lines.count; i-- > 0;)
        if (text_starts_with(lines.items[i], "made "))
            rmdir(lines.items[i] + strlen("made "));
    free(marker);
    return result;
}
