#include "copy.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/files.h"
#include "tasks.h"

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
