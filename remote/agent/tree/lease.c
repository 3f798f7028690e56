#include "lease.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/task.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/manifest.h"

enum {
    TOUCH_MS = 1000,
    ABANDONED_SECONDS = 15,
    LONGEST_PAUSE_US = 250000,
};

/* By opening it, since only that makes NFS look again. */
static struct file_stamp observe(const char *path)
{
    struct stat status = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fstat(fd, &status);
        close(fd);
    }
    return file_stamp_of(&status);
}

static int create_in_turn(const char *path)
{
    struct file_stamp seen = {0};
    double last_change = clock_seconds();
    for (useconds_t pause = 2000;; pause += pause < LONGEST_PAUSE_US ? pause / 4 : 0) {
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 || errno != EEXIST)
            return fd;
        usleep(pause);
        task_still_working();
        struct file_stamp stamp = observe(path);
        if (memcmp(&stamp, &seen, sizeof(stamp)) != 0)
            last_change = clock_seconds();
        seen = stamp;
        if (clock_seconds() - last_change > ABANDONED_SECONDS && unlink(path) < 0 &&
            errno != ENOENT)
            return -1;
    }
}

static _Noreturn void keep(const char *path, int file, int lifeline)
{
    while (poll(&(struct pollfd){lifeline, POLLIN, 0}, 1, TOUCH_MS) <= 0)
        futimens(file, NULL);
    struct stat ours;
    bool is_still_ours = fstat(file, &ours) == 0 && ours.st_ino == observe(path).inode;
    close(file);
    _exit(is_still_ours && unlink(path) < 0);
}

int lease_take(const char *path, struct lease *lease, struct error *error)
{
    int lifeline[2];
    int file = pipe2(lifeline, O_CLOEXEC) < 0 ? -1 : create_in_turn(path);
    if (file < 0)
        return error_errno(error, "cannot make %s", path);
    /* The keeper outlasts a stop, to remove the file. */
    sigset_t stop;
    sigset_t before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, &before);
    *lease = (struct lease){fork(), lifeline[1]};
    if (lease->keeper == 0) {
        close(lifeline[1]);
        keep(path, file, lifeline[0]);
    }
    int result = lease->keeper < 0 ? error_errno(error, "cannot start a process") : 0;
    if (result < 0)
        unlink(path);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(lifeline[0]);
    close(file);
    return result;
}

void lease_release(const struct lease *lease)
{
    write_all(lease->lifeline, "", 1);
    waitpid(lease->keeper, NULL, 0);
    close(lease->lifeline);
}
