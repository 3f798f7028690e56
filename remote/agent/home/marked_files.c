/*
 * Our marked lines in files that are the user's: keys, and on request a login profile's block. What
 * had to be made for them (the folder, the file, a last newline) is noted at the end of each line,
 * so removing them can undo that too.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/prefix.h"
#include "../support/processes.h"
#include "../support/task.h"
#include "common/files.h"
#include "common/text.h"

struct marked_file {
    const char *path;
    const char *mark;            /* every line of ours holds it; see prefix_mark */
    struct string_list wanted;   /* whole lines, each ending in the mark */
    struct string_list outdated; /* a marked line that holds one of these goes, unless wanted */
    bool only_replaces;          /* nothing is added unless something goes */
};

enum made {
    MADE_NEWLINE = 1,
    MADE_FILE = 2,
    MADE_FOLDER = 4,
};

static const char *const made_notes[] = {" +newline", " +file", " +folder"};

struct edit {
    struct buffer kept; /* the old text without the lines that go */
    struct buffer added;
    unsigned made;
    bool removes;
};

/* Cuts the notes off a line of any cluster's, and returns what they say. */
static unsigned take_notes(char *line)
{
    unsigned made = 0;
    for (size_t i = COUNT_OF(made_notes); i-- > 0 && strstr(line, MARK_START);) {
        if (text_ends_with(line, made_notes[i])) {
            line[strlen(line) - strlen(made_notes[i])] = '\0';
            made |= 1U << i;
        }
    }
    return made;
}

static bool is_outdated(const struct marked_file *file, const char *line)
{
    if (!strstr(line, file->mark) || string_list_contains(&file->wanted, line))
        return false;
    for (size_t i = 0; i < file->outdated.count; i++)
        if (strstr(line, file->outdated.items[i]))
            return true;
    return false;
}

static void plan_edit(const struct marked_file *file, const struct buffer *old, struct edit *edit)
{
    AUTO(string_list) present = {0};
    bool ends_with_ours = false;
    for (size_t at = 0, size; at < old->size; at += size) {
        const char *newline = memchr(old->data + at, '\n', old->size - at);
        size = newline ? (size_t)(newline - old->data) + 1 - at : old->size - at;
        char *line = xstrndup(old->data + at, newline ? size - 1 : size);
        edit->made |= take_notes(line);
        ends_with_ours = is_outdated(file, line);
        edit->removes |= ends_with_ours;
        if (!ends_with_ours)
            buffer_append(&edit->kept, old->data + at, size);
        string_list_adopt(&present, line);
    }
    for (size_t i = 0; i < file->wanted.count && (edit->removes || !file->only_replaces); i++) {
        if (string_list_contains(&present, file->wanted.items[i]))
            continue;
        if (!edit->added.size && edit->kept.size && edit->kept.data[edit->kept.size - 1] != '\n') {
            buffer_append_char(&edit->added, '\n');
            edit->made |= MADE_NEWLINE;
        }
        buffer_append_text(&edit->added, file->wanted.items[i]);
        for (size_t note = 0; note < COUNT_OF(made_notes); note++)
            buffer_append_text(&edit->added, edit->made & (1U << note) ? made_notes[note] : "");
        buffer_append_char(&edit->added, '\n');
    }
    bool last_to_leave = !edit->added.size && !strstr(buffer_text(&edit->kept), MARK_START);
    if (last_to_leave && ends_with_ours && (edit->made & MADE_NEWLINE) && edit->kept.size)
        buffer_truncate(&edit->kept, edit->kept.size - 1);
}

/*
 * Opens and locks the file, for hosts that share a home. The lock is of no use if the file was
 * replaced or removed while we waited for it.
 */
static int open_locked(const char *path, bool may_create, unsigned *made)
{
    for (;;) {
        AUTO_FREE char *folder = path_parent(path);
        if (may_create && mkdir(folder, 0700) == 0)
            *made |= MADE_FOLDER;
        int flags = O_RDWR | O_APPEND | O_CLOEXEC;
        int fd = may_create ? open(path, flags | O_CREAT | O_EXCL, 0600) : -1;
        if (fd >= 0)
            *made |= MADE_FILE;
        else if (!may_create || errno == EEXIST)
            fd = open(path, flags);
        if (fd < 0)
            return -1;
        struct stat opened;
        struct stat named;
        if (flock(fd, LOCK_EX) < 0 ||
            (fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino))
            return fd;
        close(fd);
    }
}

static int remove_made(const char *path, unsigned made)
{
    if ((made & MADE_FILE) && unlink(path) < 0)
        return -1;
    AUTO_FREE char *folder = path_parent(path);
    if (made & MADE_FOLDER)
        rmdir(folder);
    return 0;
}

static int rewrite(const char *path, int fd, struct edit *edit, struct error *error)
{
    buffer_append(&edit->kept, edit->added.data, edit->added.size);
    if (edit->kept.size == 0 && (edit->made & MADE_FILE))
        return remove_made(path, edit->made) < 0 ? error_errno(error, "cannot remove %s", path) : 0;
    struct stat status;
    AUTO_FREE char *target = realpath(path, NULL); /* a link stays a link */
    return !target || fstat(fd, &status) < 0
               ? error_errno(error, "cannot read %s", path)
               : file_replace(target, edit->kept.data, edit->kept.size, status.st_mode & 07777,
                              error);
}

static int append(const char *path, int fd, const struct edit *edit, struct error *error)
{
    if (write_all(fd, edit->added.data, edit->added.size) == 0 && fsync(fd) == 0)
        return 0;
    error_format_errno(error, "cannot add to %s", path);
    if (ftruncate(fd, (off_t)edit->kept.size) < 0)
        error_format_errno(error, "%s, nor take half a line back", error->text);
    return -1;
}

static int read_and_plan(const struct marked_file *file, struct edit *edit, struct error *error)
{
    AUTO(buffer) old = {0};
    if (file_read(file->path, 64 << 20, &old, error) < 0 && errno != ENOENT)
        return -1;
    plan_edit(file, &old, edit);
    return 0;
}

/* A host that shares the home wrote our lines first, not knowing what we had made for them. */
static int plan_note(const struct marked_file *file, unsigned made, struct edit *edit,
                     struct error *error)
{
    struct marked_file noting = {.path = file->path, .mark = file->mark};
    string_list_addf(&noting.wanted, "# %s", file->mark);
    buffer_release(&edit->kept);
    *edit = (struct edit){.made = made};
    int result = read_and_plan(&noting, edit, error);
    string_list_release(&noting.wanted);
    return result;
}

static int apply(const struct marked_file *file, bool adds, struct error *error)
{
    unsigned made = 0;
    finish_despite_stop();
    int fd = open_locked(file->path, adds, &made);
    if (fd < 0 && errno == ENOENT && !adds)
        return 0;
    struct edit edit = {.made = made};
    int result = fd < 0 ? error_errno(error, "cannot write %s", file->path)
                        : read_and_plan(file, &edit, error);
    if (result == 0 && made && !edit.added.size)
        result = plan_note(file, made, &edit, error);
    if (result == 0)
        result = edit.removes ? rewrite(file->path, fd, &edit, error)
                              : append(file->path, fd, &edit, error);
    /* No line records what was made, so nothing would remove it later. */
    if (result < 0 && (fd < 0 || lseek(fd, 0, SEEK_END) == 0))
        remove_made(file->path, made);
    if (fd >= 0)
        close(fd);
    buffer_release(&edit.kept);
    buffer_release(&edit.added);
    return result;
}

/* Notes the change, if there is one, under `description`. */
static int marked_file_update(struct task_call *call, const struct marked_file *file,
                              const char *description, struct error *error)
{
    struct edit preview = {0};
    if (read_and_plan(file, &preview, error) < 0)
        return -1;
    bool adds = preview.added.size;
    buffer_release(&preview.kept);
    buffer_release(&preview.added);
    if (!preview.removes && !adds)
        return 0;
    enum change_action action = preview.removes ? CHANGE_UPDATE : CHANGE_ADD;
    task_change(call, adds ? action : CHANGE_REMOVE, "%s", description);
    return call->dry_run ? 0 : apply(file, adds, error);
}

int task_authorize(struct task_call *call, struct error *error)
{
    AUTO(authorize_request) request = authorize_request_get(&call->arguments);
    struct marked_file file = {.path = xformat("%s/.ssh/authorized_keys", call->site->home),
                               .mark = prefix_mark(call->site, request.cluster_name),
                               .outdated = request.outdated,
                               .only_replaces = request.only_replaces};
    for (size_t i = 0; i < request.lines.count; i++)
        string_list_addf(&file.wanted, "%s %s", request.lines.items[i], file.mark);
    wire_put_text(&call->output, "");
    if (marked_file_update(call, &file, request.description, error) == 0)
        return 0;
    if (!request.lines.count || error_is_lack_of_room(error))
        return -1;
    buffer_truncate(&call->output, 0);
    wire_put_text(&call->output, error->text);
    return 0;
}

/* Bash reads only the first that exists of the first three; zsh reads only the last. */
static const char *const profiles[] = {".bash_profile", ".bash_login", ".profile", ".zprofile"};

enum {
    PROFILE_OF_SH = 2,
    PROFILE_OF_ZSH,
};

static size_t profile_in_use(const char *home)
{
    const char *shell = getenv("SHELL");
    if (shell && text_ends_with(shell, "zsh"))
        return PROFILE_OF_ZSH;
    for (size_t i = 0; i < PROFILE_OF_SH && shell && text_ends_with(shell, "bash"); i++) {
        AUTO_FREE char *path = xformat("%s/%s", home, profiles[i]);
        if (access(path, F_OK) == 0)
            return i;
    }
    return PROFILE_OF_SH;
}

int task_profile(struct task_call *call, struct error *error)
{
    struct profile_request request = profile_request_get(&call->arguments);
    const char *mark = prefix_mark(call->site, request.cluster_name);
    const char *shell = getenv("SHELL");
    if (request.loads_env && shell &&
        (text_ends_with(shell, "csh") || text_ends_with(shell, "fish")))
        return error_set(error,
                         "[cluster] profile needs a POSIX login shell, and this user's is "
                         "%s; remove the setting, or change the shell with chsh",
                         shell);

    struct buffer script = {0};
    shell_quote(&script, call->site->prefix);
    buffer_append_text(&script, "/env.sh");
    size_t chosen = profile_in_use(call->site->home);
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        AUTO_FREE char *path = xformat("%s/%s", call->site->home, profiles[i]);
        AUTO_FREE char *description = xformat("block in ~/%s", profiles[i]);
        struct marked_file file = {.path = path, .mark = mark};
        string_list_add(&file.outdated, "");
        if (request.loads_env && i == chosen)
            string_list_addf(&file.wanted, "if [ -r %s ]; then . %s; fi # %s", script.data,
                             script.data, mark);
        if ((file.wanted.count || access(path, R_OK) == 0) &&
            marked_file_update(call, &file, description, error) < 0)
            return -1;
    }
    return 0;
}
