#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "task.h"

char *file_start(const char *path, size_t limit)
{
    struct buffer text = {0};
    struct error ignored;
    file_read(path, limit, &text, &ignored);
    return buffer_take(&text);
}

char *first_line(const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    AUTO_FREE char *path = xvformat(path_format, args);
    va_end(args);
    char *text = file_start(path, 4096);
    text[strcspn(text, "\n")] = '\0';
    return text;
}

struct string_list names_in(const char *folder_format, ...)
{
    va_list args;
    va_start(args, folder_format);
    AUTO_FREE char *folder = xvformat(folder_format, args);
    va_end(args);
    struct string_list names = {0};
    struct error ignored;
    folder_list(folder, &names, &ignored);
    return names;
}

char *link_name(const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    AUTO_FREE char *path = xvformat(path_format, args);
    va_end(args);
    AUTO_FREE char *target = link_read(path);
    return xstrdup(target ? path_name(target) : "");
}

int copy_to_descriptor(const char *path, uint64_t size, int out)
{
    static char block[1 << 18];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    while (size) {
        errno = ENODATA; /* if the file has shrunk */
        ssize_t got = read_full(fd, block, size < sizeof(block) ? size : sizeof(block));
        if (got <= 0 || write_all(out, block, (size_t)got) < 0)
            break;
        size -= (uint64_t)got;
        task_still_working();
    }
    int cause = errno;
    close(fd);
    errno = cause;
    return size ? -1 : 0;
}

int copy_to_file(const char *path, uint64_t size, const char *new_path, mode_t mode)
{
    int out = open(new_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (out < 0)
        return -1;
    int result = copy_to_descriptor(path, size, out);
    /* NFS may report a full disk only now. */
    return close(out) < 0 ? -1 : result;
}

int copy_agent(const char *path, struct error *error)
{
    AUTO(buffer) program = {0};
    if (file_read("/proc/self/exe", 64 << 20, &program, error) < 0)
        return -1;
    return file_replace(path, program.data, program.size, 0700, error);
}

int file_lock(const char *path, int flags, double seconds, struct error *error)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    double deadline = clock_seconds() + seconds;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP)
            break; /* a filesystem without locks: the controller's own lock has to do */
        if (errno != EWOULDBLOCK || clock_seconds() > deadline) {
            error_format_errno(error, "cannot lock %s", path);
            close(fd);
            return -1;
        }
        task_still_working();
        usleep(20000);
    }
    return fd;
}
