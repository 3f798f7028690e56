#include "common/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/text.h"

int write_all(int fd, const void *data, size_t size)
{
    const char *next = data;
    while (size) {
        ssize_t written = write(fd, next, size);
        if (written >= 0) {
            next += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

ssize_t read_full(int fd, void *data, size_t size)
{
    size_t total = 0;
    while (total < size) {
        ssize_t got = read(fd, (char *)data + total, size - total);
        if (got == 0)
            break;
        if (got > 0)
            total += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)total;
}

int file_read(const char *path, size_t limit, struct buffer *contents, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot read %s", path);
    char chunk[16384];
    ssize_t got;
    limit += contents->size;
    while ((got = read_full(fd, chunk, sizeof(chunk))) > 0) {
        if (!buffer_append_capped(contents, chunk, (size_t)got, limit)) {
            errno = EFBIG;
            break;
        }
    }
    int saved_errno = errno;
    close(fd);
    errno = saved_errno;
    return got == 0 ? 0 : error_errno(error, "cannot read %s", path);
}

/* Hosts that share a folder can have equal process ids, so the time joins the name. */
static char *temporary_name(const char *path)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return xformat("%s.%d-%ld.tmp", path, (int)getpid(), now.tv_nsec);
}

int file_replace(const char *path, const void *data, size_t size, mode_t mode, struct error *error)
{
    AUTO_FREE char *temporary = temporary_name(path);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, "cannot write %s", path);
    int result = 0;
    if (write_all(fd, data, size) < 0 || fchmod(fd, mode) < 0 || fsync(fd) < 0)
        result = error_errno(error, "cannot write %s", path);
    /* Closed first: a program cannot start while it is open for writing. */
    close(fd);
    if (result == 0 && rename(temporary, path) < 0)
        result = error_errno(error, "cannot write %s", path);
    if (result < 0)
        unlink(temporary);
    return result;
}

int file_update(const char *path, const char *text, mode_t mode, struct error *error)
{
    AUTO(buffer) old = {0};
    size_t size = strlen(text);
    bool is_same = file_read(path, size, &old, error) == 0 && strcmp(buffer_text(&old), text) == 0;
    return is_same ? 0 : file_replace(path, text, size, mode, error);
}

int link_replace(const char *path, const char *target, struct error *error)
{
    AUTO_FREE char *temporary = temporary_name(path);
    int result = 0;
    if (symlink(target, temporary) < 0 || rename(temporary, path) < 0) {
        result = error_errno(error, "cannot make the link %s", path);
        unlink(temporary);
    }
    return result;
}

char *link_read(const char *path)
{
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof(target));
    return size < 0 ? NULL : xstrndup(target, (size_t)size);
}

int folder_make(const char *path, mode_t mode, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    AUTO_FREE char *parent = path_parent(path);
    int result = strcmp(parent, path) == 0 ? 0 : folder_make(parent, mode, error);
    if (result < 0 || mkdir(path, mode) == 0)
        return result;
    if (errno == EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    return error_errno(error, "cannot make the folder %s", path);
}

int folder_list(const char *path, struct string_list *names, struct error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_errno(error, "cannot list %s", path);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            string_list_add(names, entry->d_name);
    }
    int saved_errno = errno;
    closedir(folder);
    string_list_sort(names);
    errno = saved_errno;
    return errno ? error_errno(error, "cannot list %s", path) : 0;
}

int tree_remove(const char *path, struct error *error)
{
    return tree_remove_slowly(path, NULL, error);
}

int tree_remove_slowly(const char *path, void (*progress)(void), struct error *error)
{
    if (progress)
        progress();
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT ? 0 : error_errno(error, "cannot remove %s", path);
    AUTO(string_list) names = {0};
    if (S_ISDIR(status.st_mode)) {
        if ((status.st_mode & S_IRWXU) != S_IRWXU)
            chmod(path, S_IRWXU);
        if (folder_list(path, &names, error) < 0 && errno != ENOENT)
            return -1;
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = xformat("%s/%s", path, names.items[i]);
        if (tree_remove_slowly(child, progress, error) < 0)
            return -1;
    }
    return remove(path) < 0 && errno != ENOENT ? error_errno(error, "cannot remove %s", path) : 0;
}

char *program_find_in(const struct string_list *folders, const char *name)
{
    for (size_t i = 0; i < folders->count; i++) {
        struct stat status;
        AUTO_FREE char *path = xformat("%s/%s", folders->items[i], name);
        if (*path == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

char *program_find_on_path(const char *name, const char *more_folders)
{
    const char *search_path = getenv("PATH");
    AUTO(string_list) folders = {0};
    text_split(search_path ? search_path : "/usr/bin:/bin", ":", &folders);
    text_split(more_folders, ":", &folders);
    return program_find_in(&folders, name);
}

void open_files_raise_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
