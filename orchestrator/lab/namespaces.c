#include "namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory_file.h"
#include "common/files.h"

static int write_setting(const char *path, const char *value, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write_all(fd, value, strlen(value)) < 0)
        return error_errno(error, "cannot write %s", path);
    return 0;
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

/* Covers the file at `path`, if there is one, with a file made in the working folder. */
static int replace_file(const char *path, const char *contents, struct error *error)
{
    const char *copy = path_name(path);
    if (file_replace(copy, contents, strlen(contents), 0644, error) < 0)
        return -1;
    if (mount(copy, path, NULL, MS_BIND, NULL) < 0 && errno != ENOENT)
        return error_errno(error, "cannot give it its own %s", path);
    return 0;
}

static int replace_accounts(const struct lab_layout *layout, const struct host *host,
                            struct error *error)
{
    AUTO(buffer) accounts = {0};
    AUTO_FREE char *home = lab_host_path(layout, host, LAB_HOME);
    buffer_printf(&accounts, "%s:*:%u:%u::%s:%s\n", layout->user, geteuid(), getegid(), home,
                  access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh");
    buffer_append_text(&accounts, "nobody:*:65534:65534::/:/bin/false\n"
                                  "sshd:*:65534:65534::/run/sshd:/bin/false\n");
    return replace_file("/etc/passwd", accounts.data, error);
}

static int replace_names(const struct cluster *cluster, struct error *error)
{
    AUTO(buffer) names = {0};
    buffer_append_text(&names, "127.0.0.1 localhost\n::1 localhost\n");
    for (size_t i = 0; i < cluster->host_count; i++)
        buffer_printf(&names, "%s %s\n", cluster->hosts[i].address, cluster->hosts[i].name);
    return replace_file("/etc/hosts", names.data, error);
}

static int replace_policies(struct error *error)
{
    static const struct {
        const char *path;
        const char *contents;
    } files[] = {
        /* No name server or directory can be reached from here. */
        {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files\n"},
        /* A locked password or a TCP wrapper's rule would refuse the login. */
        {"/etc/shadow", ""},
        {"/etc/hosts.deny", ""},
        /* In a user namespace ssh rejects the files that this includes, as not root's. */
        {"/etc/ssh/ssh_config", ""},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (replace_file(files[i].path, files[i].contents, error) < 0)
            return -1;
    }
    return 0;
}

/*
 * Takes only the network from a new sysfs, so that mounts below /sys stay. A container that masks
 * parts of /sys forbids this; the host then works, and lists the machine's interfaces there.
 */
static void show_own_interfaces(void)
{
    unsigned long flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;
    if (mkdir("sys", 0700) == 0 && mount("sysfs", "sys", "sysfs", flags, NULL) == 0 &&
        mount("sys/devices/virtual/net", "/sys/devices/virtual/net", NULL, MS_BIND, NULL) == 0)
        mount("sys/class/net", "/sys/class/net", NULL, MS_BIND, NULL);
}

/* An entry that cannot be carried over is left out: it has vanished, or is not the user's. */
static void carry_over(const char *from, const char *to)
{
    struct stat status;
    struct error ignored;
    if (lstat(from, &status) < 0)
        return;
    if (S_ISLNK(status.st_mode)) {
        AUTO_FREE char *target = link_read(from);
        if (target)
            link_replace(to, target, &ignored);
    } else if ((S_ISDIR(status.st_mode) ? mkdir(to, 0755) : mknod(to, S_IFREG | 0644, 0)) == 0) {
        mount(from, to, NULL, MS_BIND | MS_REC, NULL);
    }
}

/*
 * A /run with sshd's folder, and without nscd, which would answer with the user's real home. The
 * rest stays, since GPU drivers keep sockets there.
 */
static int replace_run_folder(struct error *error)
{
    AUTO(string_list) names = {0};
    if (folder_list("/run", &names, error) < 0)
        return -1;
    if (chdir("/run") < 0 || mount("tmpfs", "/run", "tmpfs", 0, "mode=755") < 0 ||
        mkdir("/run/sshd", 0755) < 0)
        return error_errno(error, "cannot give it its own /run");
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xformat("/run/%s", names.items[i]);
        if (strcmp(names.items[i], "nscd") != 0)
            carry_over(names.items[i], path);
    }
    return 0;
}

int mounts_prepare_host(const struct lab_layout *layout, const struct host *host,
                        struct error *error)
{
    /* The copies are made on a passing tmpfs, so that commands running at once share none. */
    if (mount("tmpfs", layout->folder, "tmpfs", 0, "mode=700") < 0 || chdir(layout->folder) < 0)
        return error_errno(error, "cannot mount a tmpfs on %s", layout->folder);
    if (replace_accounts(layout, host, error) < 0 || replace_names(layout->cluster, error) < 0 ||
        replace_policies(error) < 0)
        return -1;
    show_own_interfaces();
    if (umount2(layout->folder, MNT_DETACH) < 0)
        return error_errno(error, "cannot unmount %s", layout->folder);

    bool lacks_sshd_folder = geteuid() == 0 && access("/run/sshd", F_OK) < 0;
    if (lacks_sshd_folder || access("/run/nscd", F_OK) == 0)
        return replace_run_folder(error);
    return 0;
}
