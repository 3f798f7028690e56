#include "landing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"

#define AS_FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

int landing_open(struct landing *landing, struct error *error)
{
    if (landing->partials >= 0)
        return 0;
    if (folder_make(landing->path, 0777, error) < 0)
        return -1;
    int folder = open(landing->path, AS_FOLDER);
    if (folder < 0)
        return error_errno(error, "cannot open %s", landing->path);
    if (flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        close(folder);
        return error_set(error, "another collect is writing to %s", landing->path);
    }
    landing->folder = folder;
    mkdirat(folder, PARTIAL_FOLDER, 0700);
    landing->partials = openat(folder, PARTIAL_FOLDER, AS_FOLDER | O_NOFOLLOW);
    return landing->partials < 0 ? error_errno(error, "cannot write in %s", landing->path) : 0;
}

void landing_close(struct landing *landing)
{
    if (landing->partials >= 0) {
        close(landing->partials);
        unlinkat(landing->folder, PARTIAL_FOLDER, AT_REMOVEDIR);
    }
    if (landing->folder >= 0)
        close(landing->folder);
    free(landing->path);
}

bool landing_takes_path(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));)
        if (!*part || strcmp(part, ".") == 0 || strcmp(part, "..") == 0 ||
            (part == copy && strcasecmp(part, PARTIAL_FOLDER) == 0))
            return false;
    return true;
}

/* It may climb only at its start, where the folders are real ones. */
bool landing_takes_link(const char *path, const char *target)
{
    AUTO(string_list) folders = {0};
    AUTO(string_list) steps = {0};
    text_split(path, "/", &folders);
    text_split(target, "/", &steps);
    size_t climbed = 0;
    for (size_t i = 0; i < steps.count; i++)
        if (strcmp(steps.items[i], "..") == 0 && (i != climbed || ++climbed >= folders.count))
            return false;
    return *target && *target != '/';
}

/* Opens the folder that holds `path`. Returns -1 with errno. */
static int open_parent(const struct landing *landing, const char *path)
{
    AUTO(string_list) parts = {0};
    text_split(path, "/", &parts);
    int folder = fcntl(landing->folder, F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; i + 1 < parts.count && folder >= 0; i++) {
        int inner = openat(folder, parts.items[i], AS_FOLDER | O_NOFOLLOW);
        int cause = errno;
        close(folder);
        errno = cause;
        folder = inner;
    }
    return folder;
}

int landing_make_folder(const struct landing *landing, const char *path, struct error *error)
{
    struct stat status;
    int parent = open_parent(landing, path);
    int result = 0;
    if (parent < 0 || (mkdirat(parent, path_name(path), 0777) < 0 && errno != EEXIST))
        result = error_errno(error, "cannot make %s/%s", landing->path, path);
    else if (fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
             !S_ISDIR(status.st_mode))
        result = error_set(error, "%s/%s is in the way of a folder", landing->path, path);
    if (parent >= 0)
        close(parent);
    return result;
}

static struct digest_text part_name(const char *path)
{
    struct digest digest = sha256_of(path, strlen(path));
    return digest_to_text(&digest);
}

static int give_name(const struct landing *landing, const char *path, struct error *error)
{
    int parent = open_parent(landing, path);
    int result = 0;
    if (parent < 0 || renameat(landing->partials, part_name(path).hex, parent, path_name(path)) < 0)
        result = error_errno(error, "cannot write %s/%s", landing->path, path);
    if (parent >= 0)
        close(parent);
    return result;
}

void landing_discard_part(const struct landing *landing, const char *path)
{
    unlinkat(landing->partials, part_name(path).hex, 0);
}

int landing_make_link(const struct landing *landing, const char *path, const char *target,
                      struct error *error)
{
    landing_discard_part(landing, path);
    if (symlinkat(target, landing->partials, part_name(path).hex) < 0)
        return error_errno(error, "cannot make the link %s/%s", landing->path, path);
    int result = give_name(landing, path, error);
    landing_discard_part(landing, path);
    return result;
}

/* Returns false unless it is a plain file with a size in this range. */
static bool hash_file(int folder, const char *name, uint64_t least, uint64_t most, uint64_t *size,
                      struct digest *digest)
{
    struct stat status;
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool fits = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                (uint64_t)status.st_size >= least && (uint64_t)status.st_size <= most;
    struct sha256 *hash = sha256_begin();
    fits = fits && sha256_add_file(hash, fd, NULL) == 0;
    struct digest found = sha256_end(hash);
    if (fits) {
        *size = (uint64_t)status.st_size;
        *digest = found;
    }
    close(fd);
    return fits;
}

struct collect_have landing_examine(const struct landing *landing,
                                    const struct collect_entry *entry, bool *is_whole)
{
    struct collect_have have = {0, sha256_of("", 0), 0, sha256_of("", 0)};
    const char *name = path_name(entry->path);
    int parent = open_parent(landing, entry->path);
    bool is_named = parent >= 0 && faccessat(parent, name, F_OK, 0) == 0;
    if (is_named && !hash_file(parent, name, 0, entry->size, &have.named_size, &have.named_digest))
        have.named_size = UINT64_MAX;
    if (parent >= 0)
        close(parent);
    bool has_part = hash_file(landing->partials, part_name(entry->path).hex, 1, entry->size,
                              &have.size, &have.digest);
    *is_whole = !has_part && is_named && have.named_size == entry->size;
    if (*is_whole) {
        have.size = have.named_size;
        have.digest = have.named_digest;
    }
    return have;
}

int landing_begin_file(const struct landing *landing, const char *path, uint64_t offset,
                       struct error *error)
{
    if (offset == 0)
        landing_discard_part(landing, path);
    int fd = openat(landing->partials, part_name(path).hex,
                    O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(error, "cannot write %s/%s", landing->path, path) : fd;
}

int landing_finish_file(const struct landing *landing, const struct collect_entry *entry, int fd,
                        struct error *error)
{
    struct timespec times[] = {{0, UTIME_OMIT}, {(time_t)entry->modified, 0}};
    fchmod(fd, (entry->mode & 0755) | S_IRUSR | S_IWUSR);
    futimens(fd, times);
    if (close(fd) < 0)
        return error_errno(error, "cannot write %s/%s", landing->path, entry->path);
    return give_name(landing, entry->path, error);
}
