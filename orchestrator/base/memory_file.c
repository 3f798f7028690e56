#include "base/memory_file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"

enum {
    READ_LIMIT = 1 << 20
};

int memory_file_create(const void *data, size_t size)
{
    int fd = memfd_create("nccl-orchestrate", MFD_CLOEXEC);
    if (fd >= 0 &&
        (fchmod(fd, 0600) < 0 || write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0))
        descriptor_close(&fd);
    return fd;
}

void memory_file_read(int fd, size_t offset, struct buffer *contents)
{
    char chunk[16384];
    for (size_t total = 0; total < READ_LIMIT;) {
        ssize_t got = pread(fd, chunk, sizeof(chunk), (off_t)(offset + total));
        if (got <= 0)
            break;
        buffer_append(contents, chunk, (size_t)got);
        total += (size_t)got;
    }
    explicit_bzero(chunk, sizeof(chunk));
}

char *own_process_folder(void)
{
    /* Not getpid: /proc may show the ids of another PID namespace. */
    AUTO_FREE char *self = link_read("/proc/self");
    return xformat("/proc/%s", self ? self : "self");
}

char *descriptor_path(int fd)
{
    AUTO_FREE char *folder = own_process_folder();
    return xformat("%s/fd/%d", folder, fd);
}

void descriptor_close(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}
