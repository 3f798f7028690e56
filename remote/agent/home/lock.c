/* A host's lock. The kernel frees it, so a dead holder keeps nobody out. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "../prefix.h"
#include "common/clock.h"
#include "common/files.h"

/* Long enough for the agent of a controller that has just been killed to notice. */
enum {
    LOCK_GRACE_SECONDS = 3
};

/* Returns the locked descriptor; else -1, with the code EWOULDBLOCK if it was held throughout. */
static int lock_file(const char *path, struct error *error)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    double deadline = clock_seconds() + LOCK_GRACE_SECONDS;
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

static int lock_host(struct task_call *call, const char *holder, struct error *error)
{
    AUTO_FREE char *path = prefix_host_path(call->site, "lock");
    AUTO_FREE char *folder = path_parent(path);
    int fd = folder_make(folder, 0700, error) < 0 ? -1 : lock_file(path, error);
    /* Nobody holds a lock that cannot be made, and a full disk must not keep destroy out. */
    int result = fd >= 0 || error_is_lack_of_room(error) ? 0 : -1;
    AUTO(buffer) other = {0};
    if (fd < 0 && error->code == EWOULDBLOCK && file_read(path, 512, &other, error) == 0) {
        call->failure = TASK_LOCKED;
        error_format(error, "locked by %s", other.size ? other.data : "another command");
    }
    if (fd >= 0 && ftruncate(fd, 0) == 0)
        write_all(fd, holder, strlen(holder));
    return result;
}

int task_lock(struct task_call *call, struct error *error)
{
    const char *holder = wire_get_text(&call->arguments);
    int state = prefix_inspect(call->site, error);
    if (state < 0 || (state == PREFIX_OURS && lock_host(call, holder, error) < 0))
        return -1;
    char byte;
    write_all(STDOUT_FILENO, "L", 1);
    read_full(STDIN_FILENO, &byte, 1);
    return 0;
}
