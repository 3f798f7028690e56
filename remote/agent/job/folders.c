/* A job's temporary folders, and the FIFO in them on which its processes report. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/frame.h"
#include "job.h"

static char *make_temporary_folder(const char *parent)
{
    if (!parent || *parent != '/')
        return NULL;
    AUTO_FREE char *path = xformat("%s/nccl-job-XXXXXX", parent);
    return mkdtemp(path) ? TAKE(path) : NULL;
}

int job_folders_make(struct job_folders *folders, struct error *error)
{
    const char *parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm", getenv("HOME")};
    for (size_t i = 0; i < COUNT_OF(parents) && !folders->files; i++)
        folders->files = make_temporary_folder(parents[i]);
    if (!folders->files)
        return error_errno(error, "cannot make a temporary folder in /tmp, /dev/shm or the home");
    AUTO_FREE char *fifo = xformat("%s/reports", folders->files);
    if (mkfifo(fifo, 0600) < 0) {
        error_format_errno(error, "cannot make %s", fifo);
        job_folders_remove(folders);
        free(folders->files);
        return -1;
    }
    folders->shared_memory = make_temporary_folder("/dev/shm");
    return 0;
}

void job_folders_remove(const struct job_folders *folders)
{
    struct error ignored;
    if (folders->files)
        tree_remove(folders->files, &ignored);
    if (folders->shared_memory)
        tree_remove(folders->shared_memory, &ignored);
}

int job_reports_open(const char *folder, int flags)
{
    AUTO_FREE char *path = xformat("%s/reports", folder);
    return open(path, flags | O_CLOEXEC);
}

int job_report(int fd, enum job_report type, uint32_t id, const void *data, size_t size)
{
    const char *next = data;
    do {
        size_t piece = size < PIPE_BUF - FRAME_HEADER_SIZE ? size : PIPE_BUF - FRAME_HEADER_SIZE;
        if (frame_write(fd, (uint8_t)type, id, next, piece) < 0)
            return -1;
        next += piece;
        size -= piece;
    } while (size);
    return 0;
}
