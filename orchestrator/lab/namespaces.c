#include "namespaces.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/files.h"

static int write_setting(const char *path, const char *value, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    int result = 0;
    if (write_all(fd, value, strlen(value)) < 0)
        result = error_errno(error, "cannot write %s", path);
    close(fd);
    return result;
}

static int map_to_itself(const char *path, unsigned id, struct error *error)
{
    char mapping[32];
    snprintf(mapping, sizeof(mapping), "%u %u 1", id, id);
    return write_setting(path, mapping, error);
}

int namespaces_enter_lab(struct error *error)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(user == 0 ? CLONE_NEWNET : CLONE_NEWNET | CLONE_NEWUSER) < 0)
        return error_errno(error, "cannot make a network namespace");
    if (user == 0)
        return 0;
    /* As a mapped root, sshd would try to switch to users that the namespace lacks. */
    if (write_setting("/proc/self/setgroups", "deny", error) < 0 ||
        map_to_itself("/proc/self/uid_map", user, error) < 0)
        return -1;
    return map_to_itself("/proc/self/gid_map", group, error);
}

int namespaces_enter_host(const char *name, struct error *error)
{
    if (unshare(CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWUTS) < 0)
        return error_errno(error, "cannot make its namespaces");
    /* The machine's later mounts, automounts among them, still arrive; ours stay here. */
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_errno(error, "cannot make its mounts private");
    if (sethostname(name, strlen(name)) < 0)
        return error_errno(error, "cannot set its hostname");
    return 0;
}

/* Replaces all of this process's capabilities with those in `mask`. */
static long set_capabilities(unsigned mask)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = mask, .permitted = mask, .inheritable = mask}};
    return syscall(SYS_capset, &header, sets);
}

void namespaces_pass_on_network_capability(void)
{
    /* A failure needs no report: the program then says what it was denied. */
    if (geteuid() != 0 && set_capabilities(1U << CAP_NET_ADMIN) == 0)
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_ADMIN, 0, 0);
}

int namespaces_drop_capabilities(struct error *error)
{
    if (geteuid() != 0 && set_capabilities(0) < 0)
        return error_errno(error, "cannot drop capabilities");
    return 0;
}
