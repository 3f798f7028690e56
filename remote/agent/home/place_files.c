/* Small files under the prefix, whose whole text comes with the request. */
#include <string.h>
#include <sys/stat.h>

#include "../processes.h"
#include "../tasks.h"
#include "common/files.h"

enum {
    PLACED_MODE = 0600
};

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
