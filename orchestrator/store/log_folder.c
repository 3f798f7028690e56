/*
 * The folders in logs/. One that a command is using holds a locked file. Removing that file dates
 * the folder, so those kept are the last to have ended, however long ago they began.
 */
#include "store/log_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "store/results.h"

#define IN_USE_FILE ".in-use"

enum {
    KEPT_LOGS = 20
};

/* Locked before it gets its name, or another command might take it for a dead one's. */
static int mark_in_use(const char *folder)
{
    AUTO_FREE char *draft = xformat("%s/" IN_USE_FILE ".tmp", folder);
    AUTO_FREE char *path = xformat("%s/" IN_USE_FILE, folder);
    int fd = open(draft, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0) {
        flock(fd, LOCK_EX | LOCK_NB);
        rename(draft, path);
    }
    return fd;
}

/* On a filesystem without locks, a killed command's folder stays for good. */
static bool is_in_use(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/" IN_USE_FILE, folder);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return errno != ENOENT;
    bool is_held = flock(fd, LOCK_EX | LOCK_NB) < 0;
    close(fd);
    if (!is_held)
        unlink(path);
    return is_held;
}

struct ended_job {
    const char *folder;
    struct timespec time;
};

static int by_time(const void *left, const void *right)
{
    const struct ended_job *a = left;
    const struct ended_job *b = right;
    if (a->time.tv_sec != b->time.tv_sec)
        return a->time.tv_sec < b->time.tv_sec ? -1 : 1;
    if (a->time.tv_nsec != b->time.tv_nsec)
        return a->time.tv_nsec < b->time.tv_nsec ? -1 : 1;
    return strcmp(a->folder, b->folder);
}

static void trim(const struct state *state, size_t kept)
{
    AUTO_FREE char *parent = state_path(state, "logs");
    AUTO(string_list) names = {0};
    AUTO(string_list) folders = {0};
    struct error ignored;
    folder_list(parent, &names, &ignored);
    AUTO_FREE struct ended_job *ended = xcalloc(names.count, sizeof(*ended));
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        string_list_addf(&folders, "%s/%s", parent, names.items[i]);
        if (!is_in_use(folders.items[i]) && lstat(folders.items[i], &status) == 0)
            ended[count++] = (struct ended_job){folders.items[i], status.st_mtim};
    }
    qsort(ended, count, sizeof(*ended), by_time);
    for (size_t i = 0; i + kept < count; i++)
        tree_remove(ended[i].folder, &ignored);
}

struct log_folder log_folder_create(struct state *state, const char *name,
                                    struct findings *findings)
{
    trim(state, KEPT_LOGS - 1);
    char *path = store_new_folder(state, "logs", name, findings);
    return (struct log_folder){path, path ? mark_in_use(path) : -1};
}

void log_folder_release(struct log_folder *folder)
{
    if (folder->lock >= 0) {
        AUTO_FREE char *path = xformat("%s/" IN_USE_FILE, folder->path);
        close(folder->lock);
        unlink(path);
    }
    free(folder->path);
}
